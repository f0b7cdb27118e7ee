import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import slopeplug
from slopeplug.errors import ModelError
from slopeplug.evaluation import make_outlook
from slopeplug.forecasting import TrainedModel, load_model, save_model, saved
from slopeplug.site import write_site

FORMAT_1 = Path(__file__).parent / "format-1"
STORED = sorted(FORMAT_1.parent.glob("format-*/**/model.json"))
"""Trained on simulated readings by the release of their format. They must open in every later one."""
BRIEF = {"n_epochs": 1, "batches_per_epoch": 1}


@pytest.fixture(scope="module")
def site():
    return slopeplug.simulate_site(stations=3, days=6, lookback=16, horizon=4)


@pytest.fixture(scope="module")
def trained(site):
    return TrainedModel.train(site.head(120))


@pytest.fixture
def folder(trained, tmp_path):
    save_model(trained, tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def rewrite(folder, signed=False, **changes):
    fields = json.loads((folder / "model.json").read_text()) | changes
    if signed:
        del fields["sha256"]
        fields["sha256"] = saved._checksum(fields)
    (folder / "model.json").write_text(json.dumps(fields))


@pytest.mark.parametrize("manifest", STORED, ids=lambda path: path.parent.relative_to(FORMAT_1.parent).as_posix())
def test_a_stored_folder_gives_its_recorded_forecast(manifest):
    folder = manifest.parent
    table = make_outlook(slopeplug.load_site(folder.with_name("site.toml")), folder).table
    recorded = pd.read_csv(folder.with_name("forecast.csv") if folder.name == "model" else folder.with_suffix(".csv"))
    numbers = ["lead", "forecast", "lower", "upper"]
    np.testing.assert_allclose(table[numbers], recorded[numbers], atol=1e-3)


def test_a_folder_of_format_1_can_be_saved_again(tmp_path):
    site = slopeplug.load_site(FORMAT_1 / "site.toml")
    save_model(load_model(FORMAT_1 / "model"), tmp_path)
    pd.testing.assert_frame_equal(make_outlook(site, tmp_path).table, make_outlook(site, FORMAT_1 / "model").table)


def test_a_model_trained_on_an_open_row_is_refused_only_before_its_newest_reading(tmp_path):
    times = pd.date_range("2024-01-01 00:05", periods=6 * 40 + 3, freq="10min")
    pd.DataFrame({"time": times, "station": "A", "displacement": np.arange(len(times))}).to_csv(
        tmp_path / "a.csv", index=False
    )
    text = 'name = "pit"\nstep = "1h"\ntimezone = "UTC"\nlookback = 6\nhorizon = 2\n'
    text += 'displacement = [{ file = "a.csv", unit = "mm" }]'
    (tmp_path / "site.toml").write_text(text)
    save_model(TrainedModel.train(site := slopeplug.load_site(tmp_path / "site.toml"), "drift"), tmp_path / "model")
    assert site.times[-1] > times[-1]
    assert (
        len(make_outlook(slopeplug.load_site(tmp_path / "site.toml", as_of=times[-1]), tmp_path / "model").table) == 2
    )
    with pytest.raises(ModelError, match="has seen the future"):
        make_outlook(slopeplug.load_site(tmp_path / "site.toml", as_of=times[-2]), tmp_path / "model")


@pytest.mark.parametrize(
    "settings",
    [
        {"base": "auto"},
        {"base": "auto", "members": {"vgcat": BRIEF, "median": {"span": 3}}},
        {"base": "vgcat", **BRIEF},
        {"base": "dcrnn", **BRIEF},
        {"base": "gwnet", **BRIEF},
    ],
    ids=["auto", "members", "vgcat", "dcrnn", "gwnet"],
)
def test_a_loaded_model_gives_the_same_forecast_band_and_record(site, tmp_path, settings):
    trained = TrainedModel.train(replace(site.head(120), model_settings={"ours": settings}), "ours")
    save_model(trained, tmp_path)
    before, after = make_outlook(site, trained), make_outlook(site, tmp_path)
    assert after.table["lower"].notna().all()
    pd.testing.assert_frame_equal(after.table, before.table, check_exact=True)
    pd.testing.assert_frame_equal(after.track_record, before.track_record)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors", ".safetensors"]


def test_mixed_instruments_on_a_monthly_grid(site, tmp_path):
    table = site.displacement.iloc[:, :4].set_axis(pd.date_range("2000", periods=144, freq="MS", name="time"))
    table = table.rename(columns={"SIM02": "裂缝/1"})
    monthly = replace(site, displacement=table, weather=table.iloc[:, :0].droplevel(0, axis=1), coordinates=None)
    trained = TrainedModel.train(monthly.head(130))
    save_model(trained, tmp_path)
    pd.testing.assert_frame_equal(make_outlook(monthly, tmp_path).table, make_outlook(monthly, trained).table)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: rewrite(folder, format=3), "format 3.*Upgrade"),
        (lambda folder: rewrite(folder, horizon=9), "damaged.*checksum"),
        (lambda folder: rewrite(folder, signed=True, facts={}), "damaged"),
        (lambda folder: rewrite(folder, signed=True, arrays_sha256="../elsewhere"), "damaged"),
        (lambda folder: rewrite(folder, signed=True, registered_name="gone"), "No model is named 'gone'"),
        (lambda folder: (folder / "model.json").write_text('{"format": 1, "na'), "damaged"),
        (lambda folder: (folder / "model.json").write_text("[]"), "damaged"),
        (lambda folder: (folder / "model.json").unlink(), "not a saved model"),
        (lambda folder: next(folder.glob("arrays*")).write_bytes(b"cut short"), "damaged.*checksum"),
        (lambda folder: next(folder.glob("arrays*")).unlink(), "damaged.*missing"),
        (shutil.rmtree, "not a saved model"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(folder, harm, message):
    harm(folder)
    with pytest.raises(ModelError, match=message):
        load_model(folder)


def test_other_line_endings_are_no_damage(folder, trained):
    (folder / "model.json").write_bytes((folder / "model.json").read_bytes().replace(b"\n", b"\r\n"))
    assert load_model(folder).trained_until == trained.trained_until


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda site: site.head(119), "has seen the future"),
        (lambda site: replace(site, horizon=5), "horizon is 4"),
        (lambda site: slopeplug.simulate_site(step="2h", horizon=4), "step is h"),
        (lambda site: replace(site, displacement=site.displacement.rename(columns=str.lower)), "none of the series"),
        (lambda site: replace(site, weather=site.weather.drop(columns="rain")), "missing: rain"),
    ],
)
def test_a_site_that_does_not_fit_is_refused(site, folder, change, message):
    with pytest.raises(ModelError, match=message):
        make_outlook(change(site), folder)


def test_saving_again_replaces_the_model_and_keeps_other_files(site, folder):
    (folder / "notes.txt").write_text("mine")
    save_model(TrainedModel.train(site, "drift"), folder)
    assert load_model(folder).name == "drift"
    assert len(contents(folder)) == 3, "drift and its calibration have the same arrays: none"


def test_a_save_that_fails_loses_nothing(site, folder, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(saved, "write_text", full_disk)
    for destination in (folder, folder.with_name("new")):
        with pytest.raises(OSError, match="No space"):
            save_model(TrainedModel.train(site, "drift"), destination)
    assert load_model(folder).name == "auto"
    assert list(folder.parent.iterdir()) == [folder]


def test_the_command_saves_a_model_and_overwrites_nothing_else(site, tmp_path, run):
    site_file = write_site(site, tmp_path)
    (tmp_path / "model.json").write_text('{"format": 1}')
    before = contents(tmp_path)
    for taken in (tmp_path, site_file):
        refused = run("train", site_file, "--out", taken)
        assert (refused.exit_code, "left alone" in refused.output) == (1, True)
    assert contents(tmp_path) == before

    result = run("train", site_file, "--out", tmp_path / "new" / "model")
    assert result.exit_code == 0, result.output
    assert "persistence" in result.output
    assert load_model(tmp_path / "new" / "model").trained_until == site.times[-1]


@pytest.mark.parametrize("name", ["gru", "blend"])
def test_a_model_that_cannot_be_saved_is_refused_before_it_is_trained(site, tmp_path, run, monkeypatch, name):
    monkeypatch.setattr(TrainedModel, "train", None)
    site_file = write_site(replace(site, model_settings={"blend": {"base": "auto", "members": ["gru"]}}), tmp_path)
    result = run("train", site_file, "--model", name, "--out", tmp_path / "model")
    assert (result.exit_code, f"forecast --model {name}" in result.output) == (1, True)
