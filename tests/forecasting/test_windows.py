import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import slopeplug
from slopeplug.forecasting import level_windows
from slopeplug.forecasting.examples import hold_out
from slopeplug.signal import fill_gaps

windows = st.lists(st.floats(-1e3, 1e3) | st.just(np.nan), min_size=1, max_size=30).map(np.array)


@given(windows)
def test_filling_matches_pandas(window):
    expected = pd.Series(window).interpolate(limit_direction="both")
    np.testing.assert_allclose(fill_gaps(window[None])[0], expected, atol=1e-9)


@given(windows)
def test_normalising_can_be_undone_and_gives_no_nan(window):
    path, observed, last_mm, scale_mm = level_windows(window[None], 1.0)
    assert np.isfinite(path).all()
    np.testing.assert_allclose((last_mm + scale_mm * path)[observed], window[~np.isnan(window)], atol=1e-9)


def test_the_scale_is_the_mean_step_between_the_first_and_last_readings():
    window = np.array([[np.nan, 0, np.nan, 4, 3, np.nan]])
    assert level_windows(window, 10.0).scale_mm.item() == pytest.approx(5 / 3 + 1)


@given(count=st.integers(1, 3000), horizon=st.integers(1, 100))
def test_training_and_validation_share_no_label(count, horizon):
    origins = np.arange(count)
    training, validation = hold_out(origins, 0.15, horizon)
    assert training.mean() > 0.6
    assert validation.any() or count < 14 * horizon
    assert (np.abs(origins[training][:, None] - origins[validation]) >= horizon).all()


def test_only_darts_api_imports_darts_private_names():
    root = Path(slopeplug.__file__).parent
    sources = [*root.rglob("*.py"), *(root.parent / "plugins").rglob("*.py")]
    private = re.compile(r"from darts\S* import .*\b_\w|from darts\S*\._")
    assert {path.parent.name for path in sources if private.search(path.read_text())} == {"darts_api"}
