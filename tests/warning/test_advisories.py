import numpy as np
import pandas as pd
import pytest

from slopeplug.warning import assess

AHEAD = np.arange(1, 25)


@pytest.mark.parametrize(
    ("rule", "hours"),
    [
        ({"quantity": "displacement", "window": "24h", "enter": 62}, 10),  # 14 old hours at 1 mm, and 10 new at 5
        ({"quantity": "displacement", "enter": 2018}, 4),  # 1,999 mm so far
    ],
)
def test_an_advisory_on_a_long_record_comes_when_theory_says(site_of, rng, rule, hours):
    site = site_of(np.arange(2000) + rng.normal(0, 0.01, 2000), rules=[{"level": "red", **rule}])
    times = site.times[-1] + pd.to_timedelta(AHEAD, "h")
    forecast = pd.DataFrame({"station": "P1", "component": "displacement", "time": times, "forecast": 1999 + 5 * AHEAD})
    [advisory] = assess(site, site.times[-1]).with_forecast(forecast).stations[0].advisories
    assert advisory.time == times[hours - 1]
