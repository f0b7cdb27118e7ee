"""Setting windows aside for early stopping."""

import numpy as np

HOLDOUT = 0.15
MOST_BLOCKS = 5
MOST_VALIDATION_WINDOWS = 1024


def hold_out(origins: np.ndarray, share: float, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the training and the validation origins, which have no label in common.

    Validation takes blocks spread over the record, since its last stretch alone may be all rest. A record too
    short to spare them is all used for training.
    """
    span = np.ptp(origins) + 1
    if blocks := min(MOST_BLOCKS, int(span * share / (2 * horizon))):
        period = span / blocks
        from_middle = np.abs((origins - origins.min()) % period - period / 2)
        training, validation = from_middle >= share * period / 2 + horizon, from_middle < share * period / 2
        if training.any() and validation.any():
            return training, validation
    return np.ones(len(origins), bool), np.zeros(len(origins), bool)


def thinned(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spread positions out of `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
