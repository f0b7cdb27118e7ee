from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import slopeplug
from slopeplug.errors import ModelError, PluginError
from slopeplug.evaluation import make_outlook
from slopeplug.evaluation.surges import surging
from slopeplug.forecasting import TrainedModel

MEMORISER = """
import numpy as np
from slopeplug import hookimpl
from slopeplug.forecasting import WindowModel

class Memoriser(WindowModel):
    def learn(self, records):
        self.arrays = {"readings": records[0].readings_mm}
        self.facts = {"times": [str(time) for time in records[0].times]}

    def forecast_windows(self, windows):
        forecasts = windows.held_mm[:, -1:].repeat(self.output_chunk_length, axis=1)
        for forecast, time in zip(forecasts, map(str, windows.origin_times)):
            if time in self.facts["times"]:
                known = self.arrays["readings"][self.facts["times"].index(time) + 1 :][: len(forecast)]
                forecast[: len(known)] = known
        return forecasts

class Shirker(WindowModel):
    def forecast_windows(self, windows):
        forecasts = windows.held_mm[:, -1:].repeat(self.output_chunk_length, axis=1)
        forecasts[:, 1:] = np.nan
        return forecasts

@hookimpl
def register_models(register):
    register("memoriser", Memoriser)
    register("shirker", Shirker)
"""


@pytest.fixture(scope="module")
def site():
    return slopeplug.simulate_site(stations=2, days=40, lookback=24, horizon=6, gap_share=0, spike_share=0)


def edited(site, rows, station, change):
    table = site.displacement.copy()
    table.loc[table.index[rows], station] = table.loc[table.index[rows], station].to_numpy() + change
    return replace(site, displacement=table)


def test_the_default_outlook(site):
    outlook = make_outlook(site)
    table = outlook.table
    assert list(table) == ["model", "origin", "station", "component", "lead", "time", "forecast", "lower", "upper"]
    assert len(table) == 2 * 3 * 6
    assert (table["time"] == site.times[-1] + table["lead"] * pd.Timedelta("1h")).all()
    assert ((table["lower"] < table["forecast"]) & (table["forecast"] < table["upper"])).all()
    record = outlook.track_record.set_index("model")
    assert list(record.index) == ["auto", "persistence", "drift"]
    assert record["n"].nunique() == 1
    assert record.loc["persistence", "skill"] == pytest.approx(0)
    assert record.loc["auto", "skill"] > 0.1
    assert record["coverage"].between(0.85, 0.95).all()
    assert (outlook.model, outlook.notes) == ("auto", [])


def test_a_model_earns_nothing_from_readings_that_it_was_trained_on(site, install):
    install("memoriser", MEMORISER)
    outlook = make_outlook(site.select(["SIM01"]), "memoriser")
    assert outlook.track_record["skill"][0] == pytest.approx(0, abs=1e-6)
    assert (outlook.table["upper"] - outlook.table["lower"]).min() > 2


def test_a_model_that_skips_the_hard_cells_fails(site, install):
    install("memoriser", MEMORISER)
    with pytest.raises(ModelError, match=r"no forecast for .* SIM01"):
        make_outlook(site.head(200), "shirker")


def test_a_backtest_calibrates_out_of_sample_and_gives_the_live_band(site, install):
    """In sample, the memoriser makes no error, and its first bands would be far too narrow."""
    install("memoriser", MEMORISER)
    site = site.select(["SIM01"])
    comparison = slopeplug.compare(site, ["memoriser"], jobs=1)
    backtest = comparison.forecasts.query("model == 'memoriser'")
    assert 0.85 < comparison.scores["coverage"].iloc[-1] < 0.95
    trained, numbers = TrainedModel.train(comparison.plan.training, "memoriser"), ["forecast", "lower", "upper"]
    for rows in (816, 900):
        then = backtest[backtest["origin"] == site.times[rows - 1]]
        np.testing.assert_allclose(make_outlook(site.head(rows), trained).table[numbers], then[numbers], atol=1e-9)


def test_the_track_record_has_the_scores_of_a_comparison(site):
    comparison = slopeplug.compare(replace(site, split=(0.5, 0.5)), ["median"], jobs=1)
    cells = comparison.forecasts.query("origin >= @site.times[-309]").dropna(subset="observed")
    record = make_outlook(site, "median").track_record.set_index("model")
    errors = (cells["forecast"] - cells["observed"]).abs().groupby(cells["model"]).mean()
    np.testing.assert_allclose(record["mae"], errors[record.index], rtol=0.02)
    np.testing.assert_allclose(record["skill"], 1 - record["mae"] / record["mae"]["persistence"], atol=1e-9)


@pytest.mark.parametrize("name", ["auto", "vgcat", "dcrnn", "linear"])
def test_a_station_with_no_reading_costs_only_its_own_forecast(name):
    site = slopeplug.simulate_site(stations=3, days=5, lookback=12, horizon=3)
    site = replace(site, model_settings={"vgcat": {"n_epochs": 1}, "dcrnn": {"n_epochs": 1}})
    outlook = make_outlook(edited(site, slice(None), "SIM01", np.nan), name)
    assert "No forecast for SIM01: there is no reading yet." in outlook.notes
    numbers, others = ["forecast", "lower", "upper"], make_outlook(site.select(["SIM02", "SIM03"]), name)
    assert outlook.table["station"].equals(others.table["station"]) and outlook.table.notna().all(axis=None)
    if name != "dcrnn":  # it keeps the station as a node, so as to forecast it once it is read
        np.testing.assert_allclose(outlook.table[numbers], others.table[numbers], atol=1e-4)


def test_a_station_that_is_new_to_a_graph_model_and_late_weather_cost_a_note_each():
    site = slopeplug.simulate_site(stations=3, days=5, lookback=12, horizon=3)
    site = replace(site, model_settings={"dcrnn": {"n_epochs": 1}})
    trained = TrainedModel.train(site.select(["SIM01", "SIM02"]).head(100), "dcrnn")
    outlook = make_outlook(replace(site, weather=site.weather.assign(rain=site.weather["rain"].iloc[:-6])), trained)
    assert outlook.table["station"].unique().tolist() == ["SIM01", "SIM02"]
    assert {"No forecast for SIM03: the model was tra", "The newest values of rain are missing: t"} <= {
        note[:40] for note in outlook.notes
    }


def test_a_live_model_cannot_be_given_the_recorded_future(site):
    with pytest.raises(ModelError, match="no future values of rain"):
        make_outlook(replace(site, model_settings={"vgcat": {"known_covariates": ["rain"]}}), "vgcat")


@pytest.mark.parametrize(("rows", "banded", "tested"), [(1, False, False), (12, False, True), (36, True, True)])
def test_short_records_get_what_they_can_support(site, rows, banded, tested):
    outlook = make_outlook(site.head(rows))
    assert outlook.table["forecast"].notna().sum() == 2 * 3 * 6
    assert (outlook.table["lower"] < outlook.table["upper"]).all()
    assert banded == ("is a rough one" not in str(outlook.notes))
    assert (not outlook.track_record.empty) == tested == ("too short" not in str(outlook.notes))


@pytest.mark.parametrize(
    ("rows", "change", "note", "stations"),
    [
        (slice(None), np.nan, "No forecast for SIM02", 1),
        (slice(-3, None), np.nan, "No reading at the origin for SIM02", 2),
        (slice(-5), np.nan, "The interval of SIM02 is a rough one", 2),
        (slice(-1, None), 80, "The last reading of SIM02 is far", 2),
    ],
)
def test_doubtful_stations_are_named(site, rows, change, note, stations):
    outlook = make_outlook(edited(site.head(200), rows, "SIM02", change))
    assert [text.startswith(note) for text in outlook.notes] == [True]
    assert outlook.table["station"].nunique() == stations


def test_a_trained_model_takes_in_a_new_station_and_a_new_datum(site):
    trained = TrainedModel.train(site.select(["SIM01"]).head(500), "median")
    alone = make_outlook(site.select(["SIM01"]).head(560), trained).table
    both = make_outlook(edited(site, slice(None), "SIM01", 1000).select(["SIM02", "SIM01"]).head(560), trained).table
    assert both["lower"].notna().all()
    np.testing.assert_allclose(both["upper"][both["station"] == "SIM01"], alone["upper"] + 1000)


def test_a_name_is_not_taken_for_a_folder(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "drift").mkdir()
    assert make_outlook(site, "drift").track_record["model"].tolist() == ["drift", "persistence"]
    with pytest.raises(ModelError, match="not a saved model"):
        make_outlook(site, "./drift")
    with pytest.raises(PluginError, match="No model is named 'drfit'"):
        make_outlook(site, "drfit")


def test_a_surge_is_labelled_and_spikes_and_steady_creep_are_not():
    readings = np.random.default_rng(0).normal(size=(400, 4))
    readings[200:, 0] += 8 * np.minimum(np.arange(200), 30)
    readings[200:202, 1] += 300
    readings[:, 2] += 50 * np.arange(400)
    readings[:, 3] = np.nan
    labels = surging(readings, np.arange(400), 7)
    assert labels[200:230, 0].all()
    assert not labels[np.r_[:190, 240:400], 0].any()
    assert not labels[:, 1:].any()


def test_the_site_file_cannot_weaken_the_references():
    site = slopeplug.simulate_site(stations=1, days=20)
    weakened = replace(site, model_settings={"drift": {"input_chunk_length": 2}})
    assert make_outlook(weakened, "median").track_record.equals(make_outlook(site, "median").track_record)
