import functools
import subprocess
import sys

import joblib
import pytest
import pytorch_lightning as pl


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Examples run as written, in an empty folder and in this process, with training cut to two steps."""
    monkeypatch.chdir(tmp_path)
    # Vector figures are slow, and tested in tests/cli.
    monkeypatch.setattr("slopeplug.report.comparison.files.write_vector", lambda *_: None)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)
    monkeypatch.setattr(pl.Trainer, "__init__", functools.partialmethod(pl.Trainer.__init__, max_steps=2))


@pytest.fixture
def pip_install(tmp_path, monkeypatch):
    """A real pip install, into a folder that only this test has on its path."""
    target = tmp_path / "installed"

    def install(project):
        options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", target]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, project], check=True)
        monkeypatch.syspath_prepend(target)

    return install
