import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest

from slopeplug import simulate_site
from slopeplug.site import write_site

HOSTILE = "=1+1 <img src=x onerror=alert(1)> $\\bad{ 50% $"
BRIEF = {"n_epochs": 1, "batches_per_epoch": 2}


@pytest.fixture
def site_file(tmp_path):
    site = simulate_site(stations=2, days=14, lookback=24, horizon=4)
    site = replace(
        site,
        displacement=site.displacement.rename(columns={"SIM01": HOSTILE}),
        coordinates=site.coordinates.rename(index={"SIM01": HOSTILE}),
        model_settings=dict.fromkeys(["vgcat", "gwnet"], BRIEF),
    )
    return write_site(site, tmp_path)


@pytest.fixture
def drawn(monkeypatch):
    """The names of the figures that would be written. Drawing them takes most of a small comparison's time."""
    names = []
    monkeypatch.setattr("slopeplug.report.comparison.files.write_vector", lambda stem, chart: names.append(stem.name))
    return names


def test_compare_writes_tables_that_agree_and_keeps_names_as_text(run, site_file, tmp_path):
    out = tmp_path / "out"
    result = run("compare", site_file, "--models", "vgcat, gwnet", "--save-forecasts", "--jobs", 1, "--out", out)
    assert result.exit_code == 0, result.output
    assert all(words in result.output for words in ("simulated data", "params", "origins unscored"))

    scores, forecasts = pd.read_csv(out / "scores.csv"), pd.read_csv(out / "forecasts.csv")
    assert ",".join(scores.columns).startswith("model,mae,rmse,r2,smape,skill,coverage,n")
    assert ",".join(forecasts.columns).startswith(
        "model,origin,station,component,lead,time,forecast,lower,upper,observed"
    )
    assert scores["model"].tolist() == ["persistence", "drift", "vgcat", "gwnet"]
    errors = (forecasts["forecast"] - forecasts["observed"]).abs().groupby(forecasts["model"], sort=False)
    assert errors.mean().tolist() == pytest.approx(scores["mae"].tolist())
    assert errors.count().tolist() == scores["n"].tolist()
    ahead = pd.to_datetime(forecasts["time"]) - pd.to_datetime(forecasts["origin"])
    assert (ahead == pd.to_timedelta(forecasts["lead"], "h")).all()
    assert forecasts["origin"][0] == "2024-01-12T20:00:00Z"
    assert set(forecasts["station"]) == {f"'{HOSTILE}", "SIM02"}

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<img src=x" not in page
    assert "has the least MAE" in page and "has the least MAE" in result.output
    scripts = re.findall(r"<script.*?</script>", page, re.DOTALL)
    shown = page.replace(max(scripts, key=len), "") + result.output
    assert not re.search(r"\b(R2|r2|sMAPE|smape)\b|R²", shown)
    for heading in (
        "Simulated data",
        "Error by lead",
        "Spread of errors",
        "Weather relevance",
        "Weather attention",
        "Training steps",
    ):
        assert heading in page
    assert r"\$\textbackslash bad\{ 50\%" in (out / "latex" / "scores_by_station.tex").read_text()
    titles = [
        "".join(ElementTree.parse(path).getroot().itertext()) for path in (out / "figures").glob("forecast-*.svg")
    ]
    assert sum(HOSTILE in title for title in titles) == 1
    assert (out / "figures" / "attention.pdf").read_bytes().startswith(b"%PDF")
    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["tasks"][2]["settings"] == {"base": "vgcat", **BRIEF}
    assert {"darts", "torch", "slopeplug"} <= set(manifest["versions"])


def test_a_failed_model_ends_in_exit_code_1_after_the_rest_is_written(run, site_file, tmp_path, drawn):
    options = "--refit-every", 30, "--paper-figures", "--jobs", 1, "--out", tmp_path / "out"
    result = run("compare", site_file, "--models", "darts:Nonesuch,median", *options)
    assert result.exit_code == 1 and "fitted anew 1 time " in result.output
    assert {"lead", "spectra", "stations-smape", "station-means"} <= set(drawn)
    assert "darts:Nonesuch failed: Darts has no model named 'Nonesuch'" in result.output
    assert pd.read_csv(tmp_path / "out" / "scores.csv")["mae"].notna().tolist() == [True, True, False, True]


def test_transfer_scores_the_stations_that_were_left_out(run, site_file, tmp_path, drawn):
    assert run("transfer", site_file, "--stations", "SIM02", "--models", "median", "--out", tmp_path).exit_code == 0
    assert set(pd.read_csv(tmp_path / "scores_by_station.csv")["station"]) == {f"'{HOSTILE}"}
    assert "leave some stations out" in run("transfer", site_file).output


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--models", "vgkat"], "No model is named 'vgkat'"),
        (["--preset", "x"], "No preset"),
        (["--device", "tpu"], "'tpu'"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(run, site_file, tmp_path, words, cause):
    result = run("compare", site_file, *words, "--out", tmp_path / "out")
    assert (result.exit_code, type(result.exception)) == (1, SystemExit)
    assert cause in result.output


def test_the_demo_spares_data_files_that_have_no_site_file_yet(run, tmp_path, monkeypatch):
    monkeypatch.setattr("slopeplug.cli.demo.hold_contest", None)
    (tmp_path / "displacement.csv").write_text("mine")
    result = run("demo", "--out", tmp_path)
    assert (tmp_path / "displacement.csv").read_text() == "mine"
    assert (result.exit_code, "holds a real site" in result.output) == (1, True)
