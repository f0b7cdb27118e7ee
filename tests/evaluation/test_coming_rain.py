"""A simulated slope that moves by each day's rain, so that only foresight can forecast it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import slopeplug
from slopeplug.cli.app import app
from slopeplug.evaluation import make_outlook
from slopeplug.forecasting import TrainedModel, save_model
from slopeplug.forecasting.creation import untrained
from slopeplug.report.comparison.files import write_comparison
from slopeplug.site import write_site
from slopeplug.warning import assess

DAYS, HORIZON, NUMBERS = pd.date_range("2020-01-01", periods=603), 3, ["forecast", "lower", "upper"]
RAIN = np.random.default_rng(0).exponential(4, len(DAYS)).round(1)
RULE = {"level": "orange", "quantity": "total", "covariate": "rain", "window": "24h", "enter": 50}
PLUGIN = """
import numpy as np
from slopeplug import hookimpl
from slopeplug.forecasting import WindowModel

class Sponge(WindowModel):
    def __init__(self, input_chunk_length, output_chunk_length, random_state=None, known_covariates=()):
        super().__init__(input_chunk_length, output_chunk_length, random_state)
        self.known_covariates = known_covariates

    def forecast_windows(self, windows):
        rain = np.nan_to_num(windows.known[:, -3:, :1], nan=4) if self.known_covariates else np.full((1, 3, 1), 4)
        return windows.held_mm[:, -1:] + rain.cumsum(axis=1)

@hookimpl
def register_models(register):
    register("sponge", Sponge)
"""


@pytest.fixture(autouse=True)
def sponge(install):
    install("sponge", PLUGIN)


def issued(error=1.0):
    """Each noon, the next days' rain with this error in mm."""
    day, lead = np.indices((600, HORIZON)).reshape(2, -1)
    rain = RAIN[day + lead + 1] + np.random.default_rng(1).normal(0, error, len(day))
    return pd.DataFrame({"issued": DAYS[day] + pd.Timedelta("12h"), "time": DAYS[day + lead + 1], "rain": rain})


def slope(rain=RAIN, **keys):
    moved = RAIN.cumsum() + np.random.default_rng(2).normal(0, 0.1, len(DAYS))
    shape = {"step": "1D", "lookback": 8, "horizon": HORIZON, "unit": "mm", "totals": ["rain"]}
    weather = pd.Series(rain, DAYS, name="rain")
    return slopeplug.Site.from_dataframe(pd.Series(moved, DAYS)[:600], weather=weather, **shape, **keys)


def width(outlook):
    return (outlook.table["upper"] - outlook.table["lower"]).mean()


def test_plans_reach_plugins_and_stock_models_and_are_labelled_in_every_table(tmp_path, monkeypatch):
    monkeypatch.setattr("slopeplug.report.comparison.files.write_vector", lambda *_: None)
    models = {name: name for name in ("sponge", "linear", "median")} | {"blind": ("linear", {"known_covariates": []})}
    comparison = slopeplug.compare(slope(known_ahead=["rain"]), models, jobs=1)
    scores = comparison.scores.set_index("model")
    assert max(scores["mae"][["sponge", "linear"]]) < 0.5 * scores["mae"]["blind"]
    assert list(scores.index[scores["note"].str.startswith("Perfect foresight")]) == ["sponge", "linear"]
    write_comparison(comparison, tmp_path, forecasts=True)
    for path in (*tmp_path.glob("*.csv"), *tmp_path.glob("latex/*"), tmp_path / "report.html"):
        assert "perfect foresight" in path.read_text(encoding="utf-8").lower(), path


@pytest.mark.parametrize("name", ["vgcat", "dcrnn", "gwnet", "darts:DLinearModel"])
def test_a_network_reads_the_forecast_and_takes_a_missing_one_as_dry(name):
    table = issued()
    sites = [
        slope(covariate_forecasts=one) for one in (table, table[:-9], table.assign(rain=table["rain"][:-9]).fillna(0))
    ]
    assert untrained(sites[0], name).known_covariates == ["rain"]
    trained = TrainedModel.train(replace(sites[0].head(100), model_settings={name: {"n_epochs": 1}}), name)
    wet, missing, dry = (trained.forecaster.forecast(site, np.array([599])) for site in sites)
    assert (wet != dry).any() and (missing == dry).all()


def test_scores_and_bands_follow_the_errors_of_the_real_forecasts():
    good, poor = (slopeplug.compare(slope(covariate_forecasts=issued(error)), "sponge", jobs=1) for error in (0.5, 2))
    assert good.notes == {"sponge": "It was given the forecasts of rain as they were issued."}
    good, poor = good.scores.iloc[-1], poor.scores.iloc[-1]
    assert poor["width"] > 3 * good["width"] and 0.85 < poor["coverage"] < 0.97


def test_forecasts_issued_later_change_nothing_earlier_and_live_is_the_backtest(tmp_path):
    table = issued()
    site = slope(covariate_forecasts=table)
    other = slope(covariate_forecasts=table.assign(rain=table["rain"].mask(table["issued"] > DAYS[551], 99)))
    one, two = (
        slopeplug.compare(each, "sponge", jobs=1).forecasts.query("model == 'sponge'") for each in (site, other)
    )
    early = one["origin"] <= DAYS[550]
    assert one[early].equals(two[early]) and not one.equals(two)
    save_model(TrainedModel.train(site.head(510), "sponge"), tmp_path / "model")
    live = make_outlook(other.head(551), tmp_path / "model")
    np.testing.assert_allclose(live.table[NUMBERS], one.loc[one["origin"] == DAYS[550], NUMBERS])
    assert not live.notes


@pytest.mark.parametrize(
    ("keys", "note"),
    [
        ({"known_ahead": ["rain"]}, "takes the coming rain as given"),
        ({"covariate_forecasts": issued(0.1)[:-9]}, "No forecast of rain reaches"),
        ({"covariate_forecasts": issued(0.1)[:-6]}, "covers only 1 of the 3 steps"),
        ({"covariate_forecasts": issued(0.1)[:-6]}, "is late: the newest"),
        ({}, "No plan of rain reaches"),
    ],
)
def test_a_live_band_never_borrows_the_narrowness_of_foresight_that_it_lacks(keys, note):
    trained = TrainedModel.train(slope(known_ahead=["rain"]), "sponge")
    outlook, blind = make_outlook(slope(**keys), trained), make_outlook(slope(), "sponge")
    assert note in " ".join(outlook.notes)
    assert (
        width(outlook)
        >= width(blind) - 1e-9
        > 10 * width(make_outlook(slope(covariate_forecasts=issued(0.1)), trained))
    )
    pd.testing.assert_frame_equal(outlook.track_record, blind.track_record)
    assert outlook.table["forecast"].between(outlook.table["lower"], outlook.table["upper"]).all()


def test_nor_does_a_backtests_band_where_the_forecasts_stop_coming(tmp_path):
    table = issued(0.1)
    site = slope(covariate_forecasts=table[~table["issued"].between(DAYS[550], DAYS[560])])
    fresh, kept = (slopeplug.compare(site, "sponge", jobs=1, cache=tmp_path).forecasts for _ in range(2))
    assert fresh.equals(kept)
    rows = fresh.query("model == 'sponge'").set_index("origin")
    widths = (rows["upper"] - rows["lower"]).groupby("origin").mean()
    assert widths[DAYS[550] : DAYS[559]].min() > 10 * widths[: DAYS[549]].max()
    trained = TrainedModel.train(site.head(510), "sponge")
    for day in (549, 550, 552, 559, 561):
        np.testing.assert_allclose(
            make_outlook(site.head(day + 1), trained).table[NUMBERS], rows.loc[DAYS[day], NUMBERS]
        )


@pytest.mark.parametrize("given", ["plan", "forecast", "later forecast", "undeclared"])
@pytest.mark.parametrize("also", [[], [{"quantity": "velocity", "window": "3D", "enter": 1}]])
def test_coming_rain_gives_an_advisory_and_leaves_the_measured_level(given, also):
    storm = pd.DataFrame({"issued": [DAYS[599 + 2 * ("later" in given)]], "time": DAYS[601], "rain": 80.0})
    storm["issued"] += pd.Timedelta("1h")
    keys = {"plan": {"known_ahead": ["rain"]}, "undeclared": {}}.get(given, {"covariate_forecasts": storm})
    site = slope(np.where(DAYS[601] == DAYS, 80, RAIN), warnings={"rules": [RULE | {"and": also}]}, **keys)
    status = assess(site, DAYS[599])
    [station] = status.with_forecast(make_outlook(status.site, "drift").table if also else None).stations
    assert station.level == "green"
    assert [each.level for each in station.advisories] == ["orange"] * (given in ("plan", "forecast"))


def test_a_scenario_stands_beside_the_plain_outputs_and_changes_none(tmp_path):
    path = write_site(slope(warnings={"rules": [RULE]}), tmp_path / "site")
    (tmp_path / "storm.csv").write_text(f"time,rain\n{DAYS[600]:%Y-%m-%d},80\n")
    save_model(TrainedModel.train(slopeplug.load_site(path), "sponge"), tmp_path / "model")

    def run(out, *more):
        options = ["--as-of", f"{DAYS[599]:%Y-%m-%d}", "--model", tmp_path / "model", "--out", tmp_path / out, *more]
        return CliRunner().invoke(app, ["forecast", str(path), *map(str, options)])

    plain, storm, lost = (
        run("plain"),
        run("storm", "--scenario", tmp_path / "storm.csv"),
        run("lost", "--scenario", "x"),
    )
    assert (plain.exit_code, storm.exit_code, lost.exit_code) == (0, 0, 1)
    for name in ("status.json", "forecast.csv"):
        assert len({(tmp_path / out / name).read_bytes() for out in ("plain", "storm", "lost")}) == 1
    assert not json.loads((tmp_path / "storm/status.json").read_text())["stations"][0]["advisories"]
    table = pd.read_csv(tmp_path / "storm/scenario.csv")
    np.testing.assert_allclose(table["forecast"] - table["plain"], [76, 72, 68], atol=1e-3)
    assert "Orange likely" in storm.output and "Orange likely" not in plain.output


@pytest.mark.parametrize(
    ("coming", "beyond"), [([0, 0, 0], False), ([RAIN.max(), 0, 0], False), ([80, 0, 0], True), ([20, 20, 20], True)]
)
def test_rain_beyond_the_record_is_said_to_be(coming, beyond):
    assert RAIN.max() > 20 and np.convolve(RAIN, [1, 1, 1]).max() < 50
    notes = make_outlook(slope(np.append(RAIN[:600], coming), known_ahead=["rain"]), "sponge").notes
    assert any("beyond anything on record" in note for note in notes) == beyond
