import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock, Timeout

from slopeplug.monitoring.job import judge
from slopeplug.monitoring.outputs import Outputs
from slopeplug.report.shift.report import ForecastRun

PROGRAM = Path(sys.executable).with_name("slopeplug")


def test_a_bad_cell_costs_only_itself_and_heads_the_report(pit, run):
    with pit.file("Q1").open("a") as file:
        file.write("2024-01-05 10:30,1,No target,3\n")
    assert run(*pit.words(-1, "--fail-at", "red")).exit_code == 3
    assert pit.levels()["Q2"] == "green"
    assert "No target" in pit.status()["notes"][0]
    assert pit.page().index("No target") < pit.page().index("Stations, worst first")
    assert run("check", pit.site_file).exit_code == 1
    assert run("replay", pit.site_file, "--out", pit.out / "replay").exit_code == 0


@pytest.mark.parametrize(("row", "level"), [(100, "unknown"), (-1, "red")])
@pytest.mark.parametrize("damage", ["site file", "rule", "all files", "as-of"])
def test_a_job_that_cannot_judge_leaves_no_green_and_holds_an_alarm(pit, run, damage, row, level):
    run(*pit.words(row))
    if damage == "site file":
        pit.site_file.write_text("name = ")
    elif damage == "rule":
        pit.site_file.write_text(pit.site_file.read_text().replace('"velocity"', '"velocty"'))
    elif damage == "all files":
        for name in pit.tables:
            pit.file(name).unlink()
    result = run(*pit.words(row), *(["--as-of", "noon"] if damage == "as-of" else []))
    assert (result.exit_code, pit.status()["level"]) == (1, level)
    assert "green" not in pit.levels().values()
    assert 'class="level green"' not in pit.page()
    assert pd.read_csv(pit.out / "forecast.csv").empty


def test_a_station_that_leaves_the_files_holds_its_level_until_it_is_back(pit, run):
    run(*pit.words(-3))
    pit.file("BAD").rename(pit.folder / "aside.csv")
    for row in (-2, -1):
        assert run(*pit.words(row, "--fail-at", "red")).exit_code == 3
        worst = pit.status()["stations"][0]
        assert (worst["station"], worst["health"], worst["action"]) == ("BAD", "no data", "Withdraw.")
    (pit.folder / "aside.csv").rename(pit.file("BAD"))
    run(*pit.words(-1))
    assert pit.status()["stations"][0]["health"] == "ok"


@pytest.mark.parametrize(("old", "new"), [('"green"', '"blue"'), ("2024-01-", "2024-13-"), ("{", "")])
def test_a_damaged_status_stops_no_later_run(pit, run, old, new):
    run(*pit.words(100))
    (pit.out / "status.json").write_text((pit.out / "status.json").read_text().replace(old, new))
    assert run(*pit.words(-1, "--fail-at", "red")).exit_code == 3


def test_readings_that_the_site_file_ignores_are_not_held(pit, run):
    run(*pit.words(-1))
    pit.keys["events"] = [{"kind": "ignore", "station": "BAD", "time": str(pit.times[200])}]
    pit.write()
    run(*pit.words(-1))
    assert pit.levels()["BAD"] == "unknown"


def test_a_rule_on_a_misspelt_station_is_an_error_that_stops_no_alarm(pit, run):
    pit.keys["warnings"]["rules"].append({"level": "red", "quantity": "onset", "stations": ["Q01"]})
    pit.write()
    checked = run("check", pit.site_file)
    assert (checked.exit_code, "Did you mean 'Q1'?" in checked.output) == (1, True)
    assert (run(*pit.words(100)).exit_code, pit.status()["level"]) == (1, "unknown")
    assert run(*pit.words(-1, "--fail-at", "red")).exit_code == 3


def test_a_run_that_started_earlier_never_overwrites_a_later_one(pit, run):
    earlier = Outputs(pit.out, time.time_ns())
    status = judge(pit.site_file, earlier, str(pit.times[100]))
    run(*pit.words(-1))
    written = {path.name: path.read_bytes() for path in pit.out.iterdir()}
    earlier.publish(status, ForecastRun("drift", error="late"))
    earlier.withdraw("late")
    assert {path.name: path.read_bytes() for path in pit.out.iterdir()} == written


def test_a_run_that_stalled_while_writing_is_waited_for_once(pit, run, monkeypatch):
    waits = []

    def held_by_another(lock):
        waits.append(lock.timeout)
        raise Timeout(lock.lock_file)

    monkeypatch.setattr(FileLock, "acquire", held_by_another)
    assert run(*pit.words(-1, "--fail-at", "red")).exit_code == 3
    assert pit.status()["level"] == "red"
    assert len(waits) > 2 and sum(waits) == 15


def test_a_clock_that_is_set_back_does_not_stop_the_outputs(pit, run):
    ahead = Outputs(pit.out, time.time_ns() + 10**15)
    ahead.publish(judge(pit.site_file, ahead, str(pit.times[100])), ForecastRun("drift"))
    run(*pit.words(-1))
    assert pit.status()["level"] == "red"


def test_red_keeps_its_exit_code_when_neither_page_nor_log_can_be_written(pit, run):
    run(*pit.words(100))
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [PROGRAM, *pit.words(-1, "--fail-at", "red")],
            stdout=full,
            stderr=full,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
        )
    assert (done.returncode, pit.status()["level"]) == (3, "red")
    assert "The full report could not be written" in pit.page()
    assert "Withdraw." in pit.page()


def test_a_name_that_the_terminal_cannot_show_stops_nothing(pit):
    pit.tables["北坡"] = pit.tables["Q1"]
    pit.write()
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([PROGRAM, *pit.words(-1, "--fail-at", "red")], capture_output=True, env=environment)
    assert (done.returncode, b"\\u5317" in done.stdout) == (3, True)


def test_kernels_compile_where_nothing_can_be_cached(tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "kernel.py").write_text("from slopeplug.signal import compiled\nprint(compiled()(lambda x: x + 1)(2))")
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__"))
    done = subprocess.run([sys.executable, tmp_path / "kernel.py"], capture_output=True, env=os.environ | nowhere)
    assert done.stdout.strip() == b"3", done.stderr


def test_the_report_says_when_interpolation_flatters_the_model(pit, run):
    for name, table in pit.tables.items():
        pit.tables[name] = table.iloc[::21].reindex(table.index).interpolate()
    pit.write()
    run(*pit.words(-1))
    assert "the readings look interpolated" in pit.page()
    assert "lie on straight lines" in pit.page()


def test_later_readings_and_rain_change_no_output(make_pit, run):
    pit = make_pit("1D", covariates=[{"file": "rain.csv", "totals": ["rain"]}])
    pit.keys["warnings"]["rules"].append(
        {"level": "orange", "quantity": "total", "covariate": "rain", "window": "1D", "enter": 50}
    )
    outputs = []
    for later in (0, 99):
        # The readings are taken at 08:00, before that day's rain is known.
        rain = np.where(np.arange(400) >= 150, later, 1)
        pd.DataFrame({"date": pit.times.date, "rain": rain}).to_csv(pit.folder / "rain.csv", index=False)
        pit.tables["Q1"].iloc[151:] += later
        pit.write()
        run(*pit.words(150))
        outputs.append([(pit.out / name).read_bytes() for name in ("status.json", "forecast.csv", "report.html")])
    assert outputs[0] == outputs[1]
    assert pit.status()["level"] == "green"
    run(*pit.words(150), "--as-of", pit.times[150].date())
    assert pit.status()["level"] == "orange"


def test_replay_reports_a_period_with_the_warnings_that_earlier_readings_gave(pit, run):
    run("replay", pit.site_file, "--out", pit.out / "whole")
    result = run("replay", pit.site_file, "--out", pit.out, "--from", "2024-01-15", "--to", "2024-01-16")
    whole, period = (pd.read_csv(folder / "timeline.csv") for folder in (pit.out / "whole", pit.out))
    expected = whole[whole["time"].between("2024-01-15", "2024-01-17")].reset_index(drop=True)
    pd.testing.assert_frame_equal(period, expected)
    moved = np.linalg.norm(pit.tables["BAD"].loc["2024-01-16 23:00"] - pit.tables["BAD"].loc["2024-01-14 23:00"])
    assert f"{moved:.0f}" in result.output.splitlines()[2]
    assert run("replay", pit.site_file, "--from", "2025-01-01").exit_code == 1
