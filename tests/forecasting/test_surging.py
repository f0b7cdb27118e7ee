"""Simulated paths with 1 mm of noise, and a forecast of them that is plainly wrong."""

import numpy as np
import pytest

from slopeplug.forecasting import follow_surges

STEPS = np.arange(300)


def followed(truth, gaps=(), count=40):
    paths = truth + np.random.default_rng(0).normal(size=(count, len(truth)))
    paths[:, list(gaps)] = np.nan
    moves = np.tile([-1.0, 0, 1], (count, 10, 1))
    follow_surges(moves, paths)
    assert (np.diff(moves) >= 0).all()
    return moves[:, -1]


@pytest.mark.parametrize(
    "truth",
    [0 * STEPS, 3 * STEPS, 100 * (STEPS > 298), 100 * (STEPS > 292), 100 * (STEPS == 299), 30 * np.sin(STEPS / 4)],
    ids=["rest", "creep", "new slip", "older slip", "spike", "cycle"],
)
def test_what_is_no_surge_leaves_the_median_alone(truth):
    assert np.abs(followed(truth)[:, 1]).mean() < 0.3


@pytest.mark.parametrize(("gaps", "steps"), [((), 10), ((285, 286, 293), 10), ((298, 299), 12)])
def test_a_steady_surge_on_creep_is_carried_on_from_the_last_reading(gaps, steps):
    moves = followed(0.5 * STEPS + 8 * np.maximum(STEPS - 280, 0), gaps)
    assert moves[:, 1] == pytest.approx(8.5 * steps, rel=0.1)
