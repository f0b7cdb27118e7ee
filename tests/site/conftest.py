import pytest

from slopeplug.plugin import Registry
from slopeplug.site import load_site

INSTALLED = Registry.installed()


@pytest.fixture(autouse=True)
def plugins_found_once(request, monkeypatch):
    """Finding the plugins is a third of the time of a small load."""
    if "install" not in request.fixturenames:
        monkeypatch.setattr(Registry, "installed", lambda: INSTALLED)


@pytest.fixture
def site_file(tmp_path):
    """Write data.csv, any other files, and a site file whose first source has the lines `source`."""

    def write(data, source='unit = "mm"', *, step="1h", top="", files=None, file="data.csv"):
        for name, content in {**({file: data} if data is not None else {}), **(files or {})}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        head = f'name = "Test"\nstep = "{step}"\nlookback = 4\nhorizon = 2\n{top}\n'
        path = tmp_path / "site.toml"
        path.write_text(f'{head}[[displacement]]\nfile = "{file}"\n{source}\n', encoding="utf-8")
        return path

    return write


@pytest.fixture
def load(site_file):
    return lambda *args, as_of=None, **kwargs: load_site(site_file(*args, **kwargs), as_of=as_of)
