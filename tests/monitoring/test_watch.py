"""`slopeplug watch` as a process: its schedule, its model, and being stopped or killed."""

import json
import random
import signal
import sqlite3
import subprocess
import sys
import time
from itertools import groupby
from pathlib import Path

import pandas as pd
import pytest

from slopeplug.evaluation import make_outlook

PROGRAM = Path(sys.executable).with_name("slopeplug")
CYCLES = """
import sys
from pathlib import Path
from slopeplug.monitoring.watcher import Watcher
site_file, out, *times = sys.argv[1:]
watch = Watcher(Path(site_file), Path(out), "drift", 600)
watch.model.current = lambda *_, **__: None
with watch:
    for time in times:
        print(time, flush=True)
        watch.cycle(time)
"""


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except FileNotFoundError:
            pass
        time.sleep(0.05)
    pytest.fail("It did not happen in time.")


def test_a_watcher_trains_takes_up_edits_survives_failure_refuses_a_twin_and_stops(make_pit, hook, run):
    pit = make_pit(notify=[{"url": hook.url}])
    process = subprocess.Popen([PROGRAM, *pit.words(100, "--every", "1s", command="watch")], stdout=subprocess.PIPE)
    try:
        until(lambda: pit.status()["forecast"]["state"] == "ok")
        twin = run(*pit.words(100, "--once", command="watch"))
        assert (twin.exit_code, "Another `slopeplug watch`" in twin.output) == (1, True)
        pit.site_file.write_text("[broken")
        until(lambda: hook.titles == ["Site: the job is failing"])
        assert pit.status()["level"] == "unknown"
        pit.keys["warnings"]["rules"][0]["enter"] = 1e-6
        pit.write()
        until(lambda: len(hook.titles) > 1)
        assert "YELLOW (up from green)" in hook.titles[1]
        assert "the job works again" in hook.received[1]["message"]
        process.send_signal(signal.SIGTERM)
        assert (process.wait(60), process.stdout.read().splitlines()[-1]) == (0, b"Stopped.")
    finally:
        process.kill()


def test_the_model_is_kept_and_trained_again_on_schedule_or_when_its_site_changes(make_pit, run):
    pit = make_pit(watch={"retrain": "2D"})

    def trained_until(row):
        assert run(*pit.words(row, "--once", command="watch")).exit_code == 0
        assert len(pd.read_csv(pit.out / "forecast.csv")) == 4 * 3 * pit.keys["horizon"]
        return pit.times.get_loc(json.loads((pit.out / "training.json").read_text())["until"])

    assert [trained_until(row) for row in (100, 147, 148)] == [100, 100, 148]
    pit.keys["horizon"] = 3
    pit.write()
    assert trained_until(149) == 149


def test_the_page_waits_for_the_model_only_while_no_warning_has_changed(pit, run, monkeypatch):
    run(*pit.words(100, "--once", command="watch"))
    seen = []

    def look(*words, **keys):
        seen.append("There is no forecast yet" in pit.page())
        return make_outlook(*words, **keys)

    monkeypatch.setattr("slopeplug.evaluation.outlook.make_outlook", look)
    for row in (101, 398):
        run(*pit.words(row, "--once", command="watch"))
        assert f"As of <b>{pit.times[row]:%Y-%m-%d %H:%M}" in pit.page()
    assert seen == [False, True]


def test_a_kept_model_that_is_damaged_is_trained_again(pit, run, monkeypatch):
    monkeypatch.setattr("slopeplug.monitoring.retraining.RETRY_SECONDS", 0)
    run(*pit.words(100, "--once", command="watch"))
    (pit.out / "model" / "model.json").write_text("{}")
    assert [run(*pit.words(row, "--once", command="watch")).exit_code for row in (101, 102)] == [4, 0]


def test_messages_go_out_before_a_model_that_fails(make_pit, hook, run, monkeypatch):
    def crash(*_):
        raise RuntimeError(f"after {len(hook.received)} message")

    monkeypatch.setattr("slopeplug.forecasting.TrainedModel.train", crash)
    pit = make_pit(notify=[{"url": hook.url}], watch={"repeat": "1D"})
    for row in (398, 399):
        assert run(*pit.words(row, "--once", command="watch")).exit_code == 4
    assert pit.status()["forecast"]["error"] == "RuntimeError: after 1 message"
    assert hook.titles[1:] == ["Site: no forecast"]


def test_a_process_killed_at_random_points_loses_no_message_and_repeats_at_most_one(make_pit, hook):
    pit, chance, kills = make_pit(notify=[{"url": hook.url}]), random.Random(0), 0
    times = [str(time) for time in pit.times[390:]]
    while times:
        process = subprocess.Popen(
            [sys.executable, "-c", CYCLES, pit.site_file, pit.out, *times], stdout=subprocess.PIPE
        )
        begun = [process.stdout.readline() for _ in range(min(4, len(times)))]
        if kills % 2:  # as the receiver takes a message, and before it answers
            hook.on_message = process.kill
        elif len(times) > 4:
            time.sleep(chance.uniform(0, 0.2))
            process.kill()
        begun += process.communicate(timeout=120)[0].splitlines()
        hook.on_message, kills = lambda: None, kills + bool(process.returncode)
        times = times[len(begun) - 1 :] if process.returncode else []
    with sqlite3.connect(pit.out / "alarms.sqlite") as db:
        recorded = db.execute("SELECT body, delivered FROM messages ORDER BY id").fetchall()
    bodies = [message["message"] for message in hook.received]
    assert (len(recorded), all(delivered for _, delivered in recorded), kills >= 2) == (10, True, True)
    assert [body for body, _ in groupby(bodies)] == [body for body, _ in recorded]
    assert len(recorded) < len(bodies) <= len(recorded) + kills
