"""Areas, on simulated fields whose true movement is planted."""

import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tomli_w

from slopeplug import simulate_site
from slopeplug.simulation import simulate_points
from slopeplug.site import load_site, write_site
from slopeplug.warning import assess, replay
from slopeplug.warning.levels import timeline
from slopeplug.warning.status.summary import headline

FAST = {"level": "red", "quantity": "velocity", "window": "48D", "enter": 1.5}
ONSET = {"level": "orange", "quantity": "onset"}


@pytest.fixture(scope="module")
def stable():
    return replace(simulate_points(1, points=600, epochs=60, missed_share=0), warning_settings={"rules": [FAST]})


@pytest.fixture(scope="module")
def failing():
    site = simulate_points(0, points=800, epochs=70, creeping=1, failing=1, noise_mm=1.0)
    return replace(site, warning_settings={"rules": [ONSET]})


def now(site, **keys):
    return assess(site, site.row_ends[-1], **keys)


def nearest(site, count):
    return site.coordinates[["x", "y"]].pow(2).sum(axis=1).nsmallest(count).index


def with_added(site, stations, mm):
    displacement = site.displacement.copy()
    displacement.loc[:, list(stations)] += np.asarray(mm, float)[:, None]
    return replace(site, displacement=displacement)


def test_a_failing_patch_comes_first_and_is_dated_and_a_creeping_one_is_not(failing):
    status = now(failing)
    for group, patch in zip(status.groups, ("failing 1", "creeping 1"), strict=True):
        planted = set(failing.patches.index[failing.patches == patch])
        assert len(planted & set(group.stations)) > 0.85 * len(planted | set(group.stations))
    first, second = status.groups
    assert first.state["failure_earliest"] < failing.failure_time < first.state["failure_latest"]
    assert (status.level, first.level, second.level, second.accelerating) == ("orange", "orange", "green", False)
    assert {each.station for each in status.stations if each.accelerating} == set(first.stations)
    assert headline(status)["At orange"] == f"{first.name} ({first.size})"


def test_replay_equals_live_whatever_the_batches(failing, monkeypatch):
    table = replay(failing).set_index(["time", "station"])
    monkeypatch.setattr(timeline, "READINGS_A_BATCH", 9_000)
    for row in (-4, -1):
        status = assess(failing, failing.row_ends[row])
        live = pd.DataFrame({each.station: each.state for each in status.stations}).T.loc[failing.stations]
        then = table.loc[failing.times[row]]
        assert then["onset"].notna().any()
        for name in then:
            assert live[name].astype(then[name].dtype).tolist() == then[name].tolist(), name


@pytest.mark.parametrize("epochs", [[-1], [-2], [30, -1]])
def test_neither_chance_nor_a_bad_epoch_nor_a_step_raises_an_onset(stable, epochs):
    storm = np.isin(np.arange(60), np.arange(60)[epochs]) * 60
    site = with_added(with_added(stable, nearest(stable, 90), storm), nearest(stable, 9), 28 * (np.arange(60) > 40))
    assert replay(site)["onset"].isna().all()


@pytest.mark.parametrize("count", [1, 3, 600])
def test_a_failure_is_dated_whether_it_takes_one_point_or_the_whole_field(stable, count):
    status = now(with_added(stable, nearest(stable, count), -250 * np.log(np.minimum(61 - np.arange(60), 25))))
    [group] = status.groups
    assert (status.level, set(nearest(stable, count)) <= set(group.stations)) == ("red", True)
    assert group.state["failure_earliest"] < stable.times[-1] + 2 * stable.times.freq < group.state["failure_latest"]


@pytest.mark.parametrize(("count", "level"), [(0, "green"), (1, "unknown"), (4, "red")])
def test_a_lone_jump_is_no_green_and_no_alarm_but_a_patch_is_an_alarm(stable, count, level):
    status = now(with_added(stable, nearest(stable, count), 300 * (np.arange(60) == 59)))
    assert (status.level, [each.level for each in status.stations].count("red")) == (level, count)
    assert ("Lone points that meet a rule, maybe by chance" in headline(status)) == (count == 1)
    assert not any(group.accelerating for group in status.groups)


def test_a_prism_among_points_keeps_its_own_level(stable):
    prism = np.random.default_rng(0).normal(size=(60, 3)) + 300 * (np.arange(60) == 59)[:, None]
    prism = pd.DataFrame(prism, stable.times, pd.MultiIndex.from_product([["Prism"], ["north", "east", "up"]]))
    coordinates = pd.concat([stable.coordinates, pd.DataFrame(0.0, ["Prism"], list("xyz"))])
    site = replace(stable, displacement=pd.concat([stable.displacement, prism], axis=1), coordinates=coordinates)
    assert (now(site).level, now(site).stations[0].station) == ("red", "Prism")


def test_an_area_whose_points_fall_silent_keeps_its_onset(failing):
    displacement = failing.displacement.reindex(pd.date_range(failing.times[0], periods=76, freq="12D", name="time"))
    displacement.iloc[70:] = displacement.iloc[20:26].to_numpy()
    displacement.loc[displacement.index[70:], list(failing.patches.index[failing.patches != ""])] = np.nan
    group = now(replace(failing, displacement=displacement)).groups[0]
    assert (group.level, group.health, group.accelerating) == ("orange", "stale", True)


def test_prisms_are_grouped_and_are_judged_as_they_would_be_alone():
    site = simulate_site(seed=0, stations=24, days=14, failure=True)
    grouped, alone = now(site), now(replace(site, coordinates=None))
    fastest = site.truth.iloc[-1].pow(2).groupby(level="station").sum().nlargest(3).index
    assert (set(fastest) <= set(grouped.groups[0].stations), alone.groups) == (True, [])
    assert [each | {"group": None} for each in grouped.to_dict()["stations"]] == alone.to_dict()["stations"]


def test_a_cluster_gives_the_same_status_and_one_that_fails_stops_nothing(failing, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(timeline, "READINGS_A_BATCH", 20_000)
    here, done = now(failing).to_dict(), []
    keys = {
        "n_workers": 1,
        "processes": False,
        "dashboard_address": "127.0.0.1:0",
        "protocol": "tcp",
        "host": "127.0.0.1",
    }
    with distributed.LocalCluster(**keys) as cluster:
        there = now(failing, scheduler=cluster.scheduler_address, progress=lambda *told: done.append(told))
    assert (there.to_dict() == here, done[-1]) == (True, (3, 3, "warnings"))
    monkeypatch.setattr("slopeplug.blocks.dask_backend", lambda _: 1 / 0)
    fallen = now(failing, scheduler="down").to_dict()
    assert (fallen | {"notes": []} == here, "The cluster failed" in fallen["notes"][0]) == (True, True)


def test_a_field_that_lies_wholly_on_the_slope_has_its_onset(stable):
    share = (np.arange(len(stable.times)) - 36).clip(0) / 28
    status = now(with_added(stable, stable.stations, 60 * (np.log1p(-share) + share)))
    assert status.groups[0].accelerating and len(status.groups[0].stations) > 500


def test_an_extensometer_among_the_points_keeps_its_own_alarm(stable, tmp_path):
    site_file = write_site(stable, tmp_path, points=True)
    mm = np.random.default_rng(0).normal(0, 0.1, len(stable.times))
    mm[-1] += 200
    pd.DataFrame({"time": stable.times.date, "station": "EXT", "displacement": mm}).to_csv(
        tmp_path / "e.csv", index=False
    )
    stable.geographic.head(1).set_axis(["EXT"]).assign(height=0).to_csv(tmp_path / "at.csv", index_label="station")
    keys = tomllib.loads(site_file.read_text()) | {"stations": "at.csv"}
    keys["displacement"].append({"file": "e.csv", "unit": "mm"})
    site_file.write_text(tomli_w.dumps(keys))
    site = load_site(site_file)
    assert set(site.stations) - set(site.points) == {"EXT"} and site.coordinates.loc["EXT"].notna().all()
    assert (now(site).level, now(replace(site, points=None)).level) == ("red", "unknown")
