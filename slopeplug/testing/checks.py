"""A check: one property of one plugin."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

TOLERANCE = 2e-3
"""Room for float32 rounding, on readings whose noise is about 1."""


class ConformanceError(AssertionError):
    """A plugin lacks a property that its users rely on."""


class NotApplicable(Exception):
    """The property does not concern this plugin."""


@dataclass(frozen=True)
class Check:
    """One property of one plugin. Call it to test that property."""

    subject: str
    """The plugin's name."""
    test: Callable[[Any], None]
    """Raises if the specimen lacks the property."""
    specimen: Any
    """What builds the plugin, and what the checks of one plugin share."""

    @property
    def name(self) -> str:
        """The property's name."""
        return self.test.__name__

    def __str__(self) -> str:
        return f"{self.subject}-{self.name}"

    def __call__(self) -> bool:
        """True if the property holds, False if it does not apply. Otherwise raise `ConformanceError`."""
        try:
            self.test(self.specimen)
        except NotApplicable:
            return False
        except Exception as error:
            cause = error if isinstance(error, ConformanceError) else repr(error)
            raise ConformanceError(f"{self.subject} fails {self.name}: {cause}") from error
        return True


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ConformanceError(otherwise)


def require_same(found: Any, expected: Any, otherwise: str) -> None:
    """Fail the check unless two arrays agree. NaN equals nothing, so that a plugin cannot pass by answering nothing."""
    found, expected = np.asarray(found), np.asarray(expected)
    require(found.shape == expected.shape, f"{otherwise} (shape {found.shape}, not {expected.shape}).")
    difference = np.abs(found - expected).max()
    require(difference <= TOLERANCE, f"{otherwise} (by up to {difference:.3g}).")
