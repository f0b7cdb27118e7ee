import pytest

from slopeplug.site import load_site


@pytest.fixture
def read(tmp_path):
    """Load one file by recognising it: as displacement, or as covariates over the span of `beside`."""

    def load(text, step, keys="", beside=None):
        (tmp_path / "file.txt").write_text(text, encoding="utf-8")
        site = f'name = "Test"\nstep = "{step}"\nlookback = 2\nhorizon = 1\n[[displacement]]\n'
        if beside:
            (tmp_path / "span.csv").write_text("time,A (mm)\n{}Z,0\n{}Z,0\n".format(*beside))
            site += 'file = "span.csv"\n[[covariates]]\n'
        (tmp_path / "site.toml").write_text(f'{site}file = "file.txt"\n{keys}', encoding="utf-8")
        return load_site(tmp_path / "site.toml")

    return load
