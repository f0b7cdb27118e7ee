import tomllib

import numpy as np
import pandas as pd
import pytest

from slopeplug import load_site
from slopeplug.warning import replay


@pytest.fixture
def studied(make_pit, run):
    """Three hours of 5 mm/h at Q1 and at Q2, and the failure of BAD logged as an incident."""
    pit = make_pit(events=[{"kind": "incident", "station": "BAD", "time": "2024-01-18 00:00"}])
    for name, row in (("Q1", 60), ("Q2", 140)):
        pit.tables[name]["east"] += 5 * np.clip(np.arange(400) - row, 0, 3)
    pit.write()
    assert run("thresholds", pit.site_file, "--out", pit.out, "--window", "24h", "--window", "6h").exit_code == 0
    return pit


def test_the_noise_floor_is_three_standard_errors(studied):
    noise = pd.read_csv(studied.out / "noise.csv").query("station == 'Q3'")
    # The slope of n hourly readings with 0.3 mm of noise has an error of 0.3 sqrt(12 / (n^3 - n)) mm/h.
    expected = [3 * 24 * 0.3 * np.sqrt(12 / (n**3 - n)) for n in (7, 25)]
    assert noise["noise_floor"].tolist() == pytest.approx(expected, rel=0.25)


def test_alarms_and_warning_time_are_those_of_a_replay_with_that_rule(studied):
    row = pd.read_csv(studied.out / "thresholds.csv").query("window == '6h' and threshold == 30").iloc[0]
    assert (row["alarms"], row["stations_alarmed"], row["incidents_warned"]) == (3, 3, 1)
    assert (row["alarms_a_year"], row["nuisance_a_year"]) == pytest.approx((3 * 8766 / 400, 2 * 8766 / 400))
    rule = {"level": "red", "quantity": "velocity", "window": "6h", "enter": 30, "persistence": [3, 4]}
    studied.keys["warnings"] = {"rules": [rule]}
    studied.write()
    raised = replay(load_site(studied.site_file)).query("station == 'BAD' and level == 'red'")["time"].min()
    [hours] = pd.read_csv(studied.out / "incidents.csv").query("window == '6h' and threshold == 30")["warning_hours"]
    assert raised + pd.Timedelta(hours=hours) == pd.Timestamp("2024-01-18 00:00")


def test_the_draft_is_labelled_and_its_red_is_for_the_station_that_fails(studied):
    draft = (studied.out / "draft-rules.toml").read_text()
    assert draft.startswith("# DRAFT")
    studied.keys |= tomllib.loads(draft)
    studied.write()
    assert set(replay(load_site(studied.site_file)).query("level == 'red'")["station"]) == {"BAD"}
    assert draft.count("warned of 1 of 1 incidents") == 3


def test_events_are_marked_and_listed_with_the_station_that_moved(make_pit, run):
    pit = make_pit(events=[{"kind": "blast", "time": "2024-01-05 11:30", "note": "<i>Bench 410</i>"}])
    pit.tables["Q2"].loc["2024-01-05 12:00":, "east"] += 240
    pit.write()
    for words in (pit.words(130), ["replay", pit.site_file, "--out", pit.out]):
        run(*words)
        assert '<td>blast</td><td>Q2</td><td class="number">240</td>' in pit.page()
        assert (pit.page().count('"name":"blast"'), "&lt;i&gt;Bench 410" in pit.page()) == (4, True)
