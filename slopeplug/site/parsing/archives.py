"""Zipped and gzipped tables."""

from __future__ import annotations

import fnmatch
import gzip
import zipfile
import zlib
from pathlib import PurePosixPath

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.parsing.reader import DataFile
from slopeplug.spelling import listed

SUFFIXES = (".zip", ".gz")
NOT_TABLES = (".xml", ".pdf", ".md", ".html", ".doc", ".docx", ".png", ".jpg", ".jpeg", ".toml", ".ini", *SUFFIXES)
ABOUT_THE_DATA = ("readme", "read me", "licen", "copying", "citation")
CHUNK_BYTES = 2**24


def unpack(file: DataFile) -> list[DataFile]:
    """The files in an archive that match the source's `member`, or else all that may be tables.

    Each has the archive's path, followed by its own name. Nothing is written to disk.
    """
    try:
        contents = _gunzipped(file) if file.path.suffix.lower() == ".gz" else _unzipped(file)
    except SiteError:
        raise
    except (zipfile.BadZipFile, OSError, ValueError, zlib.error, EOFError, RuntimeError) as error:
        raise file.error(f"it cannot be unpacked ({error}). Copy it again, or unpack it.") from None
    return [DataFile(file.path / name.lstrip("/"), file.source, content=content) for name, content in contents.items()]


def _gunzipped(file: DataFile) -> dict[str, bytes]:
    content = bytearray()
    with gzip.open(file.path) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            content += chunk
            limits.check_bytes(len(content))
    return {file.path.stem: bytes(content)}


def _unzipped(file: DataFile) -> dict[str, bytes]:
    pattern = file.source.member
    with zipfile.ZipFile(file.path) as archive:
        parts = [part for part in archive.infolist() if not part.is_dir() and not _is_hidden(part.filename)]
        names = [part.filename for part in parts]
        if pattern:
            chosen = {pattern} if pattern in names else set(fnmatch.filter(names, pattern))
        else:
            chosen = set(filter(_may_be_table, names))
        if not chosen:
            raise file.error(f"it holds no such table. Name one with 'member'; it has: {listed(names) or 'nothing'}.")
        limits.check_bytes(sum(part.file_size for part in parts if part.filename in chosen))
        return {name: archive.read(name) for name in sorted(chosen)}


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in PurePosixPath(name).parts)


def _may_be_table(name: str) -> bool:
    path = PurePosixPath(name.lower())
    return path.suffix not in NOT_TABLES and not path.name.startswith(ABOUT_THE_DATA)
