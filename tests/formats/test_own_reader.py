"""A third party's reader, through the real hook and the real commands."""

import json
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import slopeplug
from slopeplug.cli.app import app
from slopeplug.errors import PluginError
from slopeplug.plugin import Registry
from slopeplug.site import Reader, Table

FILE = '{"crackmeter": "C7", "readings": [["2024-01-01 08:00", 0.1], ["2024-01-01 09:00", 0.3]]}'


class CrackmeterReader(Reader):
    def recognises(self, file):
        return file.head[0].startswith('{"crackmeter"')

    def read(self, file):
        with file.open() as text:
            log = json.load(text)
        rows = pd.DataFrame(log["readings"], columns=["time", "displacement (cm)"])
        return Table(rows, station=log["crackmeter"], timezone="Australia/Perth")


@slopeplug.hookimpl
def register_readers(register):
    register("broken", "no_such_module:Reader")
    register("crackmeter", CrackmeterReader)


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    registry = Registry()
    registry.add("test", lambda: sys.modules[__name__])
    monkeypatch.setattr(Registry, "installed", lambda: registry)


@pytest.mark.parametrize("keys", ["", 'format = "Crackmeter"'])
def test_picked_by_recognition_or_by_name(read, keys):
    site = read(FILE, "1h", keys)
    assert site.readings("C7")["displacement"].tolist() == [1, 3]
    assert site.times[0] == pd.Timestamp("2024-01-01")
    assert "'broken'" in site.notes[0]


def test_an_unknown_format_lists_the_known(read):
    with pytest.raises(PluginError, match="crackmeter"):
        read(FILE, "1h", 'format = "nonesuch"')


def test_init_knows_it(tmp_path):
    (tmp_path / "c7.json").write_text(FILE)
    result = CliRunner().invoke(app, ["init", str(tmp_path / "c7.json"), "--out", str(tmp_path)])
    assert "displacement of C7 (crackmeter)" in result.output
    assert slopeplug.load_site(tmp_path / "site.toml").stations == ["C7"]
