"""What must hold for every file reader. All but one property need a sample file, which is only ever copied."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from slopeplug.site import DataFile, Reader
from slopeplug.site.sources import Source
from slopeplug.testing.checks import NotApplicable, require

PLAIN_TABLE = b"time,station,north,east,up\n2024-01-01 00:00,A,1.0,2.0,3.0\n2024-01-01 01:00,A,1.5,2.5,3.5\n"


class ReaderSpecimen(NamedTuple):
    """A reader under test, with a sample file if there is one."""

    build: Callable[[], Reader]
    sample: Path | None

    @property
    def content(self) -> bytes:
        if self.sample is None:
            raise NotApplicable
        return self.sample.read_bytes()

    def rows(self, content: bytes) -> pd.DataFrame:
        with _file(content, self.sample) as file:
            return self.build().read(file).rows.reset_index(drop=True)


@contextmanager
def _file(content: bytes, named_like: Path | None = None) -> Iterator[DataFile]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / (named_like.name if named_like else "readings.csv")
        path.write_bytes(content)
        yield DataFile(path, Source(file=path.name))


def other_files_are_left_alone(specimen: ReaderSpecimen) -> None:
    for content in (PLAIN_TABLE, b""):
        with _file(content) as file:
            require(not specimen.build().recognises(file), "it claims an ordinary or empty table as its own.")


def its_sample_is_recognised(specimen: ReaderSpecimen) -> None:
    with _file(specimen.content, specimen.sample) as file:
        require(specimen.build().recognises(file), "it does not recognise its own sample.")
    require(len(specimen.rows(specimen.content)), "its table has no rows.")


def future_changes_nothing(specimen: ReaderSpecimen) -> None:
    """The sample loses its last two lines. A format in which that is an error may say so."""
    try:
        early = specimen.rows(b"".join(specimen.content.rstrip().splitlines(keepends=True)[:-2]))
    except ValueError as error:
        raise NotApplicable from error
    whole = specimen.rows(specimen.content).head(len(early)).reindex(columns=early.columns)
    require(early.astype(object).equals(whole.astype(object)), "later lines changed earlier rows.")


def inputs_are_left_unchanged(specimen: ReaderSpecimen) -> None:
    with _file(specimen.content, specimen.sample) as file:
        specimen.build().read(file)
        untouched = list(file.path.parent.iterdir()) == [file.path] and file.path.read_bytes() == specimen.content
        require(untouched, "it changed the file, or wrote another beside it.")


def a_call_repeats(specimen: ReaderSpecimen) -> None:
    require(specimen.rows(specimen.content).equals(specimen.rows(specimen.content)), "the same file gave other rows.")


PROPERTIES = (
    other_files_are_left_alone,
    its_sample_is_recognised,
    future_changes_nothing,
    inputs_are_left_unchanged,
    a_call_repeats,
)
