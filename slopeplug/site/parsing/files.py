"""Finding a source's files, and the reader for each."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from slopeplug.errors import PluginError, SiteError, SlopeplugError
from slopeplug.plugin import Registry
from slopeplug.site.parsing import workbook
from slopeplug.site.parsing.delimited import read_table
from slopeplug.site.parsing.reader import DataFile, Reader, Table
from slopeplug.site.settings import Settings, Source

PLAIN = "table"
STATION = "{station}"


def find_files(folder: Path, source: Source) -> dict[Path, str | None]:
    """The files that `source.file` matches, each with the part of its path that stands for {station}."""
    if (folder / source.file).is_file():
        return {folder / source.file: None}
    names = sorted(glob.glob(source.file.replace(STATION, "*"), root_dir=folder, recursive=True))  # noqa: PTH207
    wildcards = {re.escape(STATION): "([^/]+?)", r"\*\*/": "(?:.*/)?", r"\*": "[^/]*", r"\?": "."}
    pattern = re.escape(Path(source.file).as_posix())
    for wildcard, meaning in wildcards.items():
        pattern = pattern.replace(wildcard, meaning)
    found: dict[Path, str | None] = {}
    for name in map(Path, names):
        if (folder / name).is_file() and not name.name.startswith("~$"):
            named = re.fullmatch(pattern, name.as_posix()) if STATION in source.file else None
            found[folder / name] = named[1] if named else None
    if not found:
        raise SiteError(f"No file matches {folder / source.file}. A name is relative to the site file.")
    return found


def site_files(folder: Path, settings: Settings) -> dict[str, dict[Path, str | None]]:
    """What `find_files` gives for each of a site's sources, by the source's `file`."""
    sources = [*settings.displacement, *settings.covariates, *filter(None, [settings.stations])]
    return {source.file: find_files(folder, source) for source in sources}


class Formats:
    """The installed readers. A file that none recognises is read as an ordinary table."""

    def __init__(self, registry: Registry | None = None) -> None:
        self.registry = registry or Registry.installed()
        self.readers: dict[str, Reader] = {}
        self.problems: list[str] = []
        for entry in self.registry.entries("reader"):
            try:
                self.readers[entry.name] = entry.create()
            except Exception as error:
                self.problems.append(f"The reader {entry.name!r} is broken, and was not tried: {error}")

    def read(self, path: Path, source: Source) -> Iterator[tuple[DataFile, str, Table]]:
        """Each table in the file, with the name of its format."""
        in_sheets = path.suffix.lower() in workbook.SUFFIXES
        for file in workbook.read_sheets(path, source) if in_sheets else [DataFile(path, source)]:
            name = source.format or self._recognised(file)
            try:
                table = read_table(file) if name == PLAIN else self._reader(name).read(file)
            except UnicodeError as error:
                raise file.error(
                    f"it is not text in {source.encoding.removesuffix('-sig')} ({error}). Save it as CSV "
                    'UTF-8, or give its encoding, such as encoding = "cp1252", "utf-16" or "gb18030".'
                ) from None
            except (SlopeplugError, OSError):
                raise
            except Exception as error:
                raise file.error(f"it cannot be read in the format {name!r}: {error!r}") from error
            yield file, name, table

    def _reader(self, name: str) -> Reader:
        try:
            return self.readers.get(name) or self.registry.find("reader", name).create()
        except PluginError as error:
            raise PluginError(f'{error} An ordinary table is format = "{PLAIN}".') from None

    def _recognised(self, file: DataFile) -> str:
        for name, reader in self.readers.items():
            try:
                if reader.recognises(file):
                    return name
            except UnicodeError:
                continue
            except Exception as error:
                self.problems.append(f"The reader {name!r} failed on {file}, and was passed over: {error!r}")
        return PLAIN
