"""Conformance checks for plugin authors: one named property each.

check_model("creep")

@parametrize_with_checks(models=["creep"], transforms=["bands"], readers={"logger": "sample.log"})
def test_conforms(check):
    check()
"""

from slopeplug.testing.checks import Check, ConformanceError, NotApplicable
from slopeplug.testing.suite import (
    check_model,
    check_reader,
    check_transform,
    model_checks,
    parametrize_with_checks,
    reader_checks,
    transform_checks,
)

__all__ = [
    "Check",
    "ConformanceError",
    "NotApplicable",
    "check_model",
    "check_reader",
    "check_transform",
    "model_checks",
    "parametrize_with_checks",
    "reader_checks",
    "transform_checks",
]
