import numpy as np
import pandas as pd
import pytest

from slopeplug.site.site import ONE_AXIS, THREE_AXES, Site


@pytest.fixture(scope="session")
def site_of():
    """A one-station site from (time,) or (time, 3) millimetres, with optional rain and rules."""

    def build(moved_mm, step="1h", rain=None, rules=(), events=(), **settings):
        moved_mm = np.asarray(moved_mm, dtype=float).reshape(len(moved_mm), -1)
        times = pd.date_range("2020-01-01", periods=len(moved_mm), freq=step, name="time")
        axes = ONE_AXIS if moved_mm.shape[1] == 1 else THREE_AXES
        columns = pd.MultiIndex.from_product([["P1"], axes], names=["station", "component"])
        return Site(
            name="Test slope",
            displacement=pd.DataFrame(moved_mm, times, columns),
            weather=pd.DataFrame({} if rain is None else {"rain": rain}, times),
            totals=() if rain is None else ("rain",),
            lookback=24,
            horizon=12,
            events=tuple(events),
            warning_settings={"rules": list(rules), **settings},
        )

    return build


@pytest.fixture(scope="session")
def fukuzono():
    """`creep` readings of steady creep, then `readings` of d = -scale ln(1 - t / t_f). It fails at the next."""

    def build(readings, creep=0, scale_mm=100.0):
        share = np.arange(-creep, readings) / readings
        return scale_mm * np.where(share < 0, share, -np.log1p(-np.maximum(share, 0)))

    return build


@pytest.fixture
def rng():
    return np.random.default_rng(0)
