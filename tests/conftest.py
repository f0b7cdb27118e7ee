import os
import sys
import textwrap

import pytest
from hypothesis import settings
from typer.testing import CliRunner

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def run():
    """Run the real command line in this process."""
    from slopeplug.cli.app import app

    return lambda *words: CliRunner().invoke(app, [str(word) for word in words], env={"COLUMNS": "200"})


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a one-module plugin as pip would, for this process and those that it starts."""
    folder = tmp_path / "site-packages"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    names = []

    def install_plugin(name, source):
        (folder / f"{name}.py").write_text(textwrap.dedent(source))
        info = folder / f"{name}-1.0.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[slopeplug]\n{name} = {name}\n")
        os.utime(folder, ns=(len(names), len(names)))  # Python's listing of a folder is cached by its time
        names.append(name)

    yield install_plugin
    for name in names:
        sys.modules.pop(name, None)
