"""Finding a source's files, and the reader for each."""

from __future__ import annotations

import glob
import re
from dataclasses import replace
from pathlib import Path

from slopeplug.errors import PluginError, SlopeplugError
from slopeplug.plugin import Registry
from slopeplug.site.parsing import archives, workbook
from slopeplug.site.parsing.delimited import read_table
from slopeplug.site.parsing.frames import PARQUET_SUFFIXES, read_parquet
from slopeplug.site.parsing.matrices import matrix_files
from slopeplug.site.parsing.reader import DataFile, Reader, Table
from slopeplug.site.parsing.splitting import not_text
from slopeplug.site.settings import Settings
from slopeplug.site.sources import Source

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
        if not (folder / name).is_dir() and not name.name.startswith("~$"):
            named = re.fullmatch(pattern, name.as_posix()) if STATION in source.file else None
            found[folder / name] = named[1] if named else None
    return found


def site_files(folder: Path, settings: Settings) -> set[Path]:
    """The files that a site's sources match."""
    sources: list[Source] = [*settings.displacement, *settings.covariates, *settings.covariate_forecasts]
    sources += filter(None, [settings.stations])
    matrices = {folder / keys["file"] for _, _, keys in matrix_files(settings.models)}
    return matrices | {path for source in sources for path in find_files(folder, source)}


def sheets(file: DataFile) -> list[DataFile]:
    """The file itself, or those of a workbook's sheets that its source reads."""
    return workbook.read_sheets(file) if file.path.suffix.lower() in workbook.SUFFIXES else [file]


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

    def unpacked(self, file: DataFile) -> list[DataFile]:
        """The file itself, or the files in it if it is an archive that no reader claims."""
        packed = file.path.suffix.lower() in archives.SUFFIXES and self._recognised(replace(file, text="")) == PLAIN
        return archives.unpack(file) if packed else [file]

    def table(self, file: DataFile) -> tuple[str, Table]:
        """The name of a file's format, and its table."""
        parquet = file.path.suffix.lower() in PARQUET_SUFFIXES
        name = file.source.format or self._recognised(replace(file, text="") if parquet else file)
        try:
            if parquet and name == PLAIN:
                return name, read_parquet(file)
            return name, read_table(file) if name == PLAIN else self._reader(name).read(file)
        except UnicodeError:
            raise file.error(not_text(file.source.encoding)) from None
        except OSError as error:
            raise file.error(f"it cannot be opened: {error.strerror or error}.") from None
        except SlopeplugError:
            raise
        except Exception as error:
            raise file.error(f"it cannot be read in the format {name!r}: {error!r}") from error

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
            except (UnicodeError, OSError):
                continue
            except Exception as error:
                self.problems.append(f"The reader {name!r} failed on {file}, and was passed over: {error!r}")
        return PLAIN
