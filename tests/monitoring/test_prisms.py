"""What the watcher has to tell of a prism network."""

from dataclasses import replace

import numpy as np
import pandas as pd

from slopeplug import Site
from slopeplug.monitoring.concerns import CLEAR, LOST_MOVING, REFERENCES, SITE, concerns_of
from slopeplug.site import LeftOut
from slopeplug.warning import assess
from slopeplug.warning.status.summary import headline

TIMES = pd.date_range("2024-01-01", periods=120, freq="h")
NAMES = [f"P{number}" for number in range(24)]


def wall():
    """P0 to P3 creep, and are lost for the last day; so are P20 to P23, which were at rest."""
    mm = pd.DataFrame(np.random.default_rng(0).normal(0, 0.3, (len(TIMES), len(NAMES))), TIMES, NAMES)
    mm.iloc[:, :4] += 0.3 * np.arange(len(TIMES))[:, None]
    mm.iloc[-24:, :4] = mm.iloc[-24:, 20:] = np.nan
    places = pd.DataFrame({"x": 20.0 * np.arange(len(NAMES)), "y": 0.0, "z": 0.0}, pd.Index(NAMES, name="station"))
    return Site.from_dataframe(mm, step="1h", lookback=4, horizon=2, unit="mm", coordinates=places)


def test_neighbours_that_moved_together_and_are_lost_together_may_have_fallen():
    told = {each.station: each for each in concerns_of(assess(wall(), TIMES[-1]), {}) if each.kind == "data"}
    assert {(told[name].state, told[name].severity) for name in NAMES[:4]} == {(LOST_MOVING, "orange")}
    assert {(told[name].state, told[name].severity) for name in NAMES[20:]} == {("stale", "yellow")}


def test_each_reference_that_is_left_out_is_news_and_so_is_its_return():
    spans = (LeftOut("R1", "moved", TIMES[30], TIMES[60]), LeftOut("R2", "silent", TIMES[40], TIMES[60]))
    site, before, told = replace(wall(), left_out=spans), {(SITE, REFERENCES): CLEAR}, []
    for row in (35, 45, 65):
        status = assess(site, TIMES[row])
        [concern] = [each for each in concerns_of(status, before) if each.kind == REFERENCES]
        told.append((concern.state, concern.severity, headline(status).get("References left out")))
    assert told == [("R1 moved", "yellow", "R1"), ("R1 moved, R2 silent", "yellow", "R1, R2"), (CLEAR, "", None)]
