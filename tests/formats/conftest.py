import pytest

from slopeplug.site import DataFile, load_site
from slopeplug.site.parsing.files import Formats
from slopeplug.site.sources import Source
from slopeplug.testing import check_reader


@pytest.fixture
def read(tmp_path):
    """Load one file by recognising it: as displacement, or as covariates over the span of `beside`.

    A file that needs no keys is also its reader's sample for the conformance checks.
    """

    def load(text, step, keys="", beside=None, top=""):
        (tmp_path / "file.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        site = f'{top}name = "Test"\nstep = "{step}"\nlookback = 2\nhorizon = 1\n[[displacement]]\n'
        if beside:
            (tmp_path / "span.csv").write_text("time,A (mm)\n{}Z,0\n{}Z,0\n".format(*beside))
            site += 'file = "span.csv"\n[[covariates]]\n'
        (tmp_path / "site.toml").write_text(f'{site}file = "file.txt"\n{keys}', encoding="utf-8")
        loaded = load_site(tmp_path / "site.toml")
        if not keys:
            reader, _ = Formats().table(DataFile(tmp_path / "file.txt", Source(file="file.txt")))
            check_reader(reader, tmp_path / "file.txt")
        return loaded

    return load
