import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from slopeplug.site import write_site


def status_in(folder):
    return json.loads((folder / "status.json").read_text(encoding="utf-8"))


@pytest.fixture
def forecast(run, site_file, pit, stamp, tmp_path):
    def call(*options, site=site_file, row=-1, model="drift", out=tmp_path):
        return run("forecast", site, "--model", model, "--as-of", stamp(pit.times[row]), "--out", out, *options)

    return call


def test_the_failing_station_comes_first_with_a_window_that_holds_the_truth(shift, pit, stamp):
    status = status_in(shift)
    worst = status["stations"][0]
    assert (worst["station"], worst["level"], status["forecast"]["state"]) == (pit.stations[0], "orange", "ok")
    assert worst["failure_earliest"] < stamp(pit.failure_time) < worst["failure_latest"]
    assert [each["health"] for each in status["stations"]] == ["ok", "stale", "ok"]
    assert len(pd.read_csv(shift / "forecast.csv")) == 3 * 3 * pit.horizon


def test_the_result_is_the_same_whether_or_not_the_files_go_on(forecast, site_file, pit, stamp, tmp_path):
    cut = shutil.copytree(site_file.parent, tmp_path / "cut")
    for name in ("displacement.csv", "covariates.csv"):
        table = pd.read_csv(cut / name, dtype=str)
        table[table["time"] <= stamp(pit.times[-20])].to_csv(cut / name, index=False)
    assert forecast(row=-20, out=tmp_path / "a").exit_code == 0
    assert forecast(row=-20, out=tmp_path / "b", site=cut / "site.toml").exit_code == 0
    for name in ("status.json", "forecast.csv", "report.html"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


@pytest.mark.parametrize("row", [100, -30, -1])
def test_forecast_agrees_with_replay(forecast, replayed, tmp_path, row):
    forecast(row=row)
    status, timeline = status_in(tmp_path), pd.read_csv(replayed / "timeline.csv")
    then = timeline[timeline["time"] == status["as_of"]].astype(object)
    rows = {each["station"].lstrip("'"): each for each in then.where(then.notna(), None).to_dict("records")}
    for station in status["stations"]:
        for column in timeline.columns[2:]:
            assert station[column] == pytest.approx(rows[station["station"]][column])


def test_a_formula_stays_text_in_the_tables(shift, replayed):
    for table in (shift / "forecast.csv", replayed / "timeline.csv"):
        assert "'=1+2" in set(pd.read_csv(table)["station"])


def test_a_time_with_no_zone_is_in_the_site_zone(run, site_file, tmp_path):
    run("forecast", site_file, "--model", "drift", "--as-of", "2024-01-10 08:00", "--out", tmp_path)
    assert status_in(tmp_path)["as_of"] == "2024-01-10T00:00:00Z"
    assert "2024-01-10 08:00 Australia/Perth" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_old_record_is_stale_and_points_to_as_of(run, site_file, tmp_path):
    result = run("forecast", site_file, "--model", "drift", "--out", tmp_path)
    assert (result.exit_code, "--as-of 2024-01-30T23:00:00Z" in result.output) == (0, True)
    assert {(each["level"], each["health"]) for each in status_in(tmp_path)["stations"]} == {
        ("orange", "stale"),
        ("unknown", "stale"),
    }
    assert run("forecast", site_file, "--model", "drift", "--out", tmp_path, "--fail-at", "red").exit_code == 5


@pytest.mark.parametrize(("level", "code"), [("yellow", 3), ("Orange", 3), ("red", 0)])
def test_fail_at(forecast, level, code):
    assert forecast("--fail-at", level).exit_code == code


def test_fail_at_without_rules_is_not_success(forecast, pit, tmp_path):
    site = write_site(replace(pit, warning_settings={}), tmp_path / "site")
    assert forecast("--fail-at", "red", site=site).exit_code == 5


def test_a_failed_model_leaves_the_warnings_and_no_old_forecast(forecast, shift, tmp_path, monkeypatch):
    def crash(site, model, **_):
        assert status_in(tmp_path)["forecast"]["state"] == "pending"
        raise RuntimeError("out of memory")

    shutil.copy(shift / "forecast.csv", tmp_path)
    monkeypatch.setattr("slopeplug.evaluation.outlook.make_outlook", crash)
    result, status = forecast(), status_in(tmp_path)
    assert (result.exit_code, status["level"], status["forecast"]["state"]) == (4, "orange", "failed")
    for said in (result.output, status["forecast"]["error"], (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "RuntimeError: out of memory" in said
    assert pd.read_csv(tmp_path / "forecast.csv").empty
    assert forecast("--fail-at", "orange").exit_code == 3


def test_a_time_that_is_no_time_is_refused(run, site_file, tmp_path):
    result = run("forecast", site_file, "--as-of", "03/04/2024", "--out", tmp_path)
    assert (result.exit_code, "is not a time" in result.output, list(tmp_path.iterdir())) == (1, True, [])


def test_rain_sets_its_rule_while_every_station_is_silent(forecast, pit, tmp_path):
    displacement, weather = pit.displacement.copy(), pit.weather.assign(rain=0.0)
    displacement.iloc[200:220], weather.loc[pit.times[205:210], "rain"] = float("nan"), 10
    site = write_site(replace(pit, displacement=displacement, weather=weather), tmp_path / "site")
    forecast(site=site, row=215)
    assert {(each["level"], each["health"]) for each in status_in(tmp_path)["stations"]} == {("yellow", "stale")}


@pytest.mark.parametrize(("timezone", "told"), [("UTC", True), ("Australia/Perth", False)])
def test_readings_stamped_after_now_are_not_dropped_in_silence(run, tmp_path, timezone, told):
    """A logger on Perth time that is read as UTC has its newest eight hours in the future."""
    times = pd.date_range(end=pd.Timestamp.now("Australia/Perth").tz_localize(None).floor("h"), periods=48, freq="h")
    pd.DataFrame({"time": times, "P1 (mm)": range(48)}).to_csv(tmp_path / "data.csv", index=False)
    keys = f'name = "Pit"\nstep = "1h"\nlookback = 4\nhorizon = 2\ntimezone = "{timezone}"\n'
    (tmp_path / "site.toml").write_text(f'{keys}[[displacement]]\nfile = "data.csv"\n')
    result = run("forecast", tmp_path / "site.toml", "--model", "drift", "--out", tmp_path)
    status = status_in(tmp_path)
    assert status["stations"][0]["last_reading"] <= status["as_of"]
    assert ("stamped later than now" in result.output) == ("stamped later than now" in str(status["notes"])) == told
