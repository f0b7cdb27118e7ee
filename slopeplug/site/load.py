"""Reading a site file and the files that it names."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from slopeplug.errors import SiteError, SlopeplugError
from slopeplug.site import limits
from slopeplug.site.assembly.assemble import Assembly, Lose, Use
from slopeplug.site.faults import LoadLog
from slopeplug.site.image import SiteImage
from slopeplug.site.parsing.files import Formats, find_files, sheets, site_files
from slopeplug.site.parsing.matrices import matrix_files, read_matrix
from slopeplug.site.parsing.reader import DataFile
from slopeplug.site.parsing.records import TableRecords
from slopeplug.site.settings import Settings, read_settings
from slopeplug.site.site import Site
from slopeplug.site.sources import Source


def load_site(path: Path | str, *, as_of: pd.Timestamp | str | None = None, strict: bool = True) -> Site:
    """Read a site file and the files that it names.

    Parameters
    ----------
    path
        The site file.
    as_of
        Use only what was known at this time, which is in the site's zone unless it names one; see `Site.instant`.
        The result is the same whether or not the files go on. With "now", displacement dated today counts already,
        and readings stamped later are counted in `Site.postdated`, since they show a wrong zone or clock.
    strict
        Whether a bad cell, row or file raises `SiteError`. If not, it is left out and listed in `Site.faults`.

    Returns
    -------
    Site
        The cleaned readings and covariates, at their own times and on the grid.
    """
    path = Path(path)
    settings, log = read_settings(path), LoadLog(strict)
    _read_matrices(path.parent, settings, log)
    site = Assembly(settings, _Files(path.parent, settings, log), log, path, as_of).site()
    return (
        replace(site, image=SiteImage(path.parent / settings.map.image, settings.map.extent)) if settings.map else site
    )


def _read_matrices(folder: Path, settings: Settings, log: LoadLog) -> None:
    """Put each table that a model's settings name in its file's place. A bad one costs that model alone."""
    for model, setting, keys in matrix_files(settings.models):
        try:
            settings.models[model][setting] = read_matrix(folder, keys)
        except Exception as error:
            if log.strict:
                raise
            settings.models[model][setting] = keys["file"]
            log.notes.append(f"The {setting} of model {model} cannot be read. {error}")


class _Files:
    """The tables in the files that a site names."""

    def __init__(self, folder: Path, settings: Settings, log: LoadLog) -> None:
        self.folder, self.zone, self.log = folder, settings.timezone, log
        limits.check_files(site_files(folder, settings))
        self.formats = Formats()

    def visit(self, source: Source, use: Use, lose: Lose) -> None:
        if not (found := find_files(self.folder, source)):
            lose(SiteError(f"No file matches {self.folder / source.file}. A name is relative to the site file."), None)
        for path, station in found.items():
            whole = DataFile(path, source)
            for packed in self._opened(self.formats.unpacked, whole, lose, station):
                for file in self._opened(sheets, packed, lose, station):
                    with self._contained(file, lose, station or (file.sheet if source.sheet == "*" else None)):
                        name, table = self.formats.table(file)
                        use(TableRecords(file, table, name, self.zone, self.log), station)
        self.log.notes += self.formats.problems

    def _opened(
        self, into_parts: Callable[[DataFile], list[DataFile]], file: DataFile, lose: Lose, station: str | None
    ) -> list[DataFile]:
        with self._contained(file, lose, station):
            return into_parts(file)
        return []

    @contextmanager
    def _contained(self, file: object, lose: Lose, station: str | None) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.log.strict:
                raise
            named = error if isinstance(error, SlopeplugError) else SiteError(f"{file} cannot be read: {error!r}")
            lose(named, station)
