import numpy as np
import pytest

from slopeplug.warning import assess, replay
from slopeplug.warning.status.summary import movement_text

HOURS = np.arange(8760)[:, None]


@pytest.mark.parametrize("axes", [1, 3])
@pytest.mark.parametrize("creep_mm_per_day", [0, 1, 20])
def test_a_year_of_steady_creep_raises_no_onset(site_of, rng, axes, creep_mm_per_day):
    timeline = replay(site_of(creep_mm_per_day * HOURS / 24 + rng.normal(0, 2, (len(HOURS), axes))))
    assert timeline["onset"].isna().all()


@pytest.mark.parametrize("length", [1, 2, 3, 10_000], ids=["spike", "double", "triple", "step"])
def test_spikes_and_steps_raise_no_onset(site_of, rng, length):
    moved = rng.normal(0, 1, (1000, 3))
    moved[600 : 600 + length] += 150
    assert replay(site_of(moved))["onset"].isna().all()


def called_drift(site):
    """For each onset, whether it is said to be maybe drift as it is raised."""
    raised = replay(site).groupby("onset")["time"].min()
    statuses = [assess(site, time) for time in raised]
    return ["drift" in movement_text(each.stations[0], each.clock)[0] for each in statuses]


def test_onsets_that_a_random_walk_raises_are_mostly_called_drift(site_of, rng):
    said = [each for _ in range(4) for each in called_drift(site_of(rng.normal(size=(3000, 3)).cumsum(axis=0)))]
    assert len(said) >= 4
    assert np.mean(said) >= 0.75


@pytest.mark.parametrize(("walk_mm", "mm_per_hour"), [(0.3, 2), (0, 0.1)])
def test_a_clear_onset_is_not_called_drift(site_of, rng, walk_mm, mm_per_hour):
    moved = rng.normal(size=3150) + rng.normal(0, walk_mm, 3150).cumsum()
    assert not called_drift(site_of(moved + mm_per_hour * np.maximum(np.arange(3150) - 3000, 0)))[-1]


def test_an_onset_in_the_first_days_says_that_the_cycle_is_not_known(site_of, rng):
    site = site_of(0.05 * np.maximum(np.arange(50) - 30, 0) ** 2 + rng.normal(0, 0.05, 50))
    status = assess(site, site.times[-1])
    assert "too new for its daily cycle" in movement_text(status.stations[0], status.clock)[0]


def test_a_prism_that_is_read_only_by_night_gets_its_onset_days_ahead(site_of, rng):
    share = np.clip((HOURS[:720] - 432) / 288, 0, None)
    hours_ahead = []
    for _ in range(5):
        moved = -40 * (np.log1p(-share) + share) * [0.6, 0.7, -0.3] + rng.normal(0, 2, (720, 3))
        moved[HOURS[:720, 0] % 24 >= 12] = np.nan
        hours_ahead.append(720 - replay(site_of(moved))["onset"].first_valid_index())
    assert 36 < np.median(hours_ahead) < 288


def test_a_daily_cycle_is_learnt_within_two_days(site_of, rng):
    hours = HOURS[:2000]
    moved = 4 * np.sin(2 * np.pi * hours / 24) + rng.normal(0, 0.3, (len(hours), 3))
    assert replay(site_of(moved))["onset"][48:].isna().all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_small_surge_after_a_great_one_is_seen_and_both_end(site_of, rng, sign):
    days = np.arange(1200)
    velocity = 200 * np.exp(-(((days - 300) / 15) ** 2)) + 15 * np.exp(-(((days - 800) / 15) ** 2))
    site = site_of(sign * np.cumsum(velocity) + rng.normal(0, 1.5, len(days)), "1D")
    onset = replay(site)["onset"]
    assert onset.nunique() == 2
    for peak in (300, 800):
        assert onset[peak - 5 : peak].notna().all()
        assert site.times[peak - 60] < onset[peak] < site.times[peak - 10]
        assert onset[peak + 50 : peak + 300].isna().all()


def test_an_onset_ends_once_the_new_speed_is_steady(site_of, rng):
    moved = np.cumsum(np.where(np.arange(3000) < 500, 0.1, 2.0)) + rng.normal(0, 1, 3000)
    timeline = replay(site_of(moved))
    assert timeline["onset"][500:540].notna().any()
    assert timeline["onset"][700:].isna().all()


def test_a_coarse_instrument_wakes_from_perfect_rest(site_of):
    moved = np.round(0.01 * np.maximum(np.arange(400) - 300, 0) ** 2)
    onset = replay(site_of(moved))["onset"]
    assert onset[:305].isna().all()
    assert onset[350:].notna().all()


def test_a_slide_that_starts_at_full_speed_is_seen_within_four_readings(site_of, rng):
    moved = np.cumsum([*np.zeros(200), 800, 400, 200, 100]) + rng.normal(0, 2, 204)
    assert replay(site_of(moved, "1D"))["onset"].notna().iloc[-1]


def test_sunny_days_after_dull_ones_seldom_raise_an_onset(site_of, rng):
    sunshine = np.repeat(np.where(rng.random(365) < 0.3, rng.uniform(0.5, 1, 365), 0.1), 24)
    warmth = np.maximum(np.sin(2 * np.pi * HOURS[:, 0] / 24), 0) ** 2 * sunshine
    assert replay(site_of(warmth + rng.normal(0, 0.005, len(HOURS))))["onset"][24 * 10 :].nunique() <= 1


def test_a_yearly_thermal_cycle_is_learnt_but_a_slide_on_top_of_it_is_seen(site_of, rng):
    weeks = np.arange(450)
    moved = 4 * np.sin(2 * np.pi * weeks / 52.2) + 0.3 * np.maximum(weeks - 430, 0) ** 2 + rng.normal(0, 0.2, 450)
    onset = replay(site_of(moved, "7D"))["onset"]
    assert onset[110:430].isna().all()
    assert onset[440:].notna().all()


def test_unlogged_resets_do_not_pass_for_a_cycle(site_of, rng):
    months = np.arange(60)
    moved = 20.0 * (months % 12) + np.cumsum([*[0] * 54, 80, 200, 0, 0, 0, 0]) + rng.normal(0, 2, 60)
    assert replay(site_of(moved, "MS"))["onset"].notna().iloc[55]


@pytest.mark.parametrize(("gains", "raised"), [((70, 180), True), ((250, 0), False), ((0, 250), False)])
def test_two_monthly_surveys_show_a_surge_and_one_step_does_not(site_of, rng, gains, raised):
    moved = np.cumsum([*[4] * 40, *gains]) + rng.normal(0, 2, 42)
    onset = replay(site_of(moved, "MS"))["onset"]
    assert (onset[:41].notna().any(), onset.notna().iloc[-1]) == (False, raised)
