"""The checks of a plugin: as a list, as one call, or as pytest parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from slopeplug.forecasting import WindowTransform, create_transform
from slopeplug.plugin import Registry
from slopeplug.testing import models, readers, transforms
from slopeplug.testing.checks import Check, ConformanceError

Subject = str | Callable[..., Any]
"""A registered name, or a class or function that builds the thing. A transform may also be ready-made."""


def model_checks(model: Subject, /, **settings: Any) -> list[Check]:
    """A model's conformance checks, on a small simulated pit.

    Parameters
    ----------
    model
        A registered name, or a class or function that builds it.
    **settings
        The model's own.

    Returns
    -------
    list of Check
        One for each property.
    """
    specimen = models.ModelSpecimen(model, settings)
    return [Check(_name(model), test, specimen) for test in models.PROPERTIES]


def transform_checks(transform: Subject, /, **settings: Any) -> list[Check]:
    """A window transform's conformance checks.

    Parameters
    ----------
    transform
        A registered name, or a class or function that builds it. It may also be ready-made.
    **settings
        The transform's own.

    Returns
    -------
    list of Check
        One for each property.
    """
    build = partial(create_transform, transform) if isinstance(transform, str | WindowTransform) else transform
    return [Check(_name(transform), test, partial(build, **settings)) for test in transforms.PROPERTIES]


def reader_checks(reader: Subject, sample: str | PathLike | None = None) -> list[Check]:
    """A reader's conformance checks. Without a sample, most do not apply.

    Parameters
    ----------
    reader
        A registered name, or a class or function that builds it.
    sample
        A file of its format.

    Returns
    -------
    list of Check
        One for each property.
    """
    build = Registry.installed().find("reader", reader).create if isinstance(reader, str) else reader
    specimen = readers.ReaderSpecimen(build, None if sample is None else Path(sample))
    return [Check(_name(reader), test, specimen) for test in readers.PROPERTIES]


def check_model(model: Subject, /, **settings: Any) -> None:
    """Raise a `ConformanceError` that names every property the model lacks.

    Parameters
    ----------
    model
        A registered name, or a class or function that builds it.
    **settings
        The model's own.
    """
    _run(model_checks(model, **settings))


def check_transform(transform: Subject, /, **settings: Any) -> None:
    """Raise a `ConformanceError` that names every property the window transform lacks.

    Parameters
    ----------
    transform
        A registered name, or a class or function that builds it. It may also be ready-made.
    **settings
        The transform's own.
    """
    _run(transform_checks(transform, **settings))


def check_reader(reader: Subject, sample: str | PathLike) -> None:
    """Raise a `ConformanceError` that names every property the reader lacks.

    Parameters
    ----------
    reader
        A registered name, or a class or function that builds it.
    sample
        A file of its format.
    """
    _run(reader_checks(reader, sample))


def parametrize_with_checks(
    models: Iterable[Subject] = (),
    transforms: Iterable[Subject] = (),
    readers: Mapping[Subject, str | PathLike] | None = None,
) -> Any:
    """A pytest decorator that gives a test the argument `check`, once for each plugin and property.

    Parameters
    ----------
    models, transforms
        Registered names, classes or functions.
    readers
        Each reader, with a file of its format.

    Returns
    -------
    MarkDecorator
        The decorator.
    """
    import pytest

    checks = [check for model in models for check in model_checks(model)]
    checks += [check for transform in transforms for check in transform_checks(transform)]
    checks += [check for reader, sample in (readers or {}).items() for check in reader_checks(reader, sample)]
    return pytest.mark.parametrize("check", checks, ids=str)


def outcomes(checks: Iterable[Check]) -> tuple[int, list[str]]:
    """How many checks passed, and why each failure failed."""
    passed, failures = 0, []
    for check in checks:
        try:
            passed += check()
        except ConformanceError as error:
            failures.append(str(error))
    return passed, failures


def _run(checks: Iterable[Check]) -> None:
    if failures := outcomes(checks)[1]:
        raise ConformanceError("\n".join(failures))


def _name(subject: Subject) -> str:
    return subject if isinstance(subject, str) else getattr(subject, "__name__", type(subject).__name__)
