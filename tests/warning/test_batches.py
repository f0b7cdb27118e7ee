from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from slopeplug import simulate_site
from slopeplug.signal.medians import push, quantile
from slopeplug.warning import EXAMPLE_RULES, replay
from slopeplug.warning.levels import timeline


def test_a_station_is_judged_alike_alone_and_in_any_batch(monkeypatch):
    site = simulate_site(seed=2, stations=5, days=30, failure=True, spike_share=0.02, noise_mm=0.5)
    displacement = site.displacement.copy()
    displacement["SIM02"], displacement.loc[: site.times[300], "SIM03"] = np.nan, np.nan
    site = replace(site, displacement=displacement, warning_settings=EXAMPLE_RULES)
    together = replay(site)
    assert together["failure_estimate"].notna().any()
    monkeypatch.setattr(timeline, "READINGS_A_BATCH", 1)
    pd.testing.assert_frame_equal(replay(site), together)


@given(st.lists(st.integers(-5, 5) | st.floats(-9, 9), min_size=1, max_size=60), st.integers(1, 12), st.floats(0, 1))
def test_a_rolling_quantile_is_numpys(values, size, share):
    window, seen = np.empty((2, size)), 0
    for value in values:
        seen = push(window, seen, float(value))
    assert np.isclose(quantile(window, seen, share), np.quantile(values[-size:], share))
