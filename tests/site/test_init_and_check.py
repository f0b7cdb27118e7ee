"""The two commands, run as an engineer would."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from slopeplug.cli.app import app
from slopeplug.site import load_site

TIMES = pd.date_range("2024-01-12", periods=60, freq="h", name="Time")


def run(*arguments, code=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture(autouse=True)
def exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gnss").mkdir()
    rng = np.random.default_rng(0)
    for station in ("P1", "P2", "=P10"):
        table = pd.DataFrame(rng.normal(size=(60, 3)).round(2), TIMES, ["dN", "dE", "dH"])
        table.to_csv(f"gnss/{station}.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    pd.DataFrame({"Rain (mm)": 5 + np.arange(60) // 3, "Temp": 4.5}, TIMES).to_csv("weather.csv")
    Path("marks.csv").write_text("Point,Easting,Northing,RL\nP1,0,0,5\nP2,30,40,6\n=P10,9,9,9\n")
    Path("notes.txt").write_text("Ring Kim about the gauge.\n")


def test_init_asks_what_it_cannot_tell():
    said = run("init", "gnss", "weather.csv", "marks.csv", "notes.txt")
    assert "unit of 'dN'" in said and "no zone" in said and "notes.txt: left out" in said
    assert "unit of 'dN' is not stated" in run("check", "site.toml", code=1)

    path = Path("site.toml")
    path.write_text(path.read_text().replace('# unit = "mm"', 'unit = "cm"'))
    site = load_site(path)
    assert (site.stations, site.times.freqstr, site.totals) == (["=P10", "P1", "P2"], "h", ("Rain",))
    assert site.weather["Rain"].sum() == 19
    assert site.coordinates.loc["P2"].tolist() == [30, 40, 6]
    assert "exists already" in run("init", "gnss", code=1)


def test_check_writes_the_grid_and_spares_the_inputs():
    run("init", "gnss", "weather.csv", "--unit", "mm", "--timezone", "UTC+8", "--out", "pit")
    assert "QUESTION:" not in Path("pit/site.toml").read_text()
    said = run("check", "pit/site.toml", "--out", "grid.csv", "--edits", "edits.csv")
    assert "60 rows" in said and "=P10" in said
    grid = pd.read_csv("grid.csv")
    assert list(grid) == ["time", "station", "north", "east", "up"]
    assert grid.iloc[0, :2].tolist() == ["2024-01-11T16:00:00Z", "'=P10"]
    assert list(pd.read_csv("edits.csv")) == ["time", "station", "kind", "detail"]

    before = Path("weather.csv").read_bytes()
    assert "own files" in run("check", "pit/site.toml", "--out", "weather.csv", code=1)
    assert Path("weather.csv").read_bytes() == before
