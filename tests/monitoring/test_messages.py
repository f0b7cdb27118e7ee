"""Messages, to a real SMTP server and real webhook receivers on the loopback address."""

import sqlite3
import time

import pandas as pd
import pytest

from slopeplug import load_site
from slopeplug.monitoring import watcher
from slopeplug.monitoring.watcher import Watcher
from slopeplug.warning import replay


@pytest.fixture
def cycle(run):
    def call(pit, *rows):
        for row in rows:
            result = run(*pit.words(row, "--once", command="watch"))
        return result

    return call


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setattr("slopeplug.monitoring.retraining.KeptModel.current", lambda *_, **__: None)


def test_a_pit_that_runs_to_failure_sends_exactly_these_messages(make_pit, hook, mailbox, cycle, monkeypatch):
    monkeypatch.setenv("SHIFT_MAIL", mailbox.url)
    pit = make_pit(notify=[{"url": hook.url}, {"url": "${SHIFT_MAIL}", "level": "red"}], watch={"repeat": "30D"})
    bad = replay(load_site(pit.site_file)).query("station == 'BAD'").reset_index()
    firsts = [bad["onset"].notna(), bad["level"] == "yellow", bad["failure_estimate"].notna(), bad["level"] == "red"]
    onset, yellow, window, red = (int(flags.idxmax()) for flags in firsts)
    assert 200 < onset < min(yellow, window) < max(yellow, window) < red

    cycle(pit, 100, *sorted(row + shift for row in (onset, yellow, window, red) for shift in (-1, 0)), red + 1)
    pit.tables["BAD"] = pit.tables["BAD"].iloc[: red + 2]
    pit.write()
    cycle(pit, red + 4, red + 5, red + 6)
    middle = {yellow: "BAD: YELLOW (up from green)", window: "BAD: failure window"}
    assert hook.titles == [
        "BAD: onset of acceleration",
        *(middle[row] for row in sorted(middle)),
        "BAD: RED (up from yellow)",
        "BAD: lost while moving",
    ]
    assert [mail["Subject"] for mail in mailbox] == [
        "Pit (simulated). BAD: RED (up from yellow), failure window, onset of acceleration",
        "Pit (simulated). BAD: lost while moving",
    ]
    for body in (hook.received[3]["message"], mailbox[0].get_body(["plain"]).get_content()):
        assert "Velocity over 12 h is" in body
        assert "Action: Withdraw." in body


def test_an_alarm_repeats_and_escalates_until_acknowledged_and_its_end_is_told(make_pit, make_hook, cycle, run):
    shift, manager = make_hook(), make_hook()
    rule = {"level": "orange", "quantity": "displacement", "window": "10h", "enter": 50}
    notify = [{"url": shift.url, "level": "orange"}, {"url": manager.url, "escalate_after": "3h"}]
    pit = make_pit(notify=notify, watch={"repeat": "2h"}, warnings={"rules": [rule]})
    pit.tables["Q1"].iloc[100:] += 60
    pit.write()
    cycle(pit, *range(99, 105))
    assert "Not acknowledged" in pit.page()
    assert run("ack", "q1", "--out", pit.out, "--by", "Night shift", "--note", "Inspected").exit_code == 0
    cycle(pit, *range(105, 109))
    assert "Acknowledged by Night shift: Inspected" in pit.page()
    assert "was green; since 2024-01-05 12:00" in pit.page()
    cycle(pit, 110, 111)
    # The jump is told a reading later, and to those who hear of orange while the station is orange.
    assert shift.titles == [
        "Q1: ORANGE (up from green), unconfirmed",
        "Q1: jumped",
        "Q1: confirmed, still ORANGE",
        "Reminder. Q1: still ORANGE",
        "Q1: GREEN (down from orange)",
    ]
    assert manager.titles == ["Escalated. Q1: ORANGE (up from green)", "Q1: GREEN (down from orange)"]
    assert run("ack", "Q1", "--out", pit.out, "--by", "Day shift").exit_code == 1

    assert run("log", "--out", pit.out, "--csv", pit.folder / "log.csv").exit_code == 0
    log = pd.read_csv(pit.folder / "log.csv")
    assert log.query("entry == 'acknowledgement'")[["station", "who"]].to_numpy().tolist() == [["Q1", "Night shift"]]
    assert log.query("entry == 'message'")["what"].str.startswith("delivered").tolist() == [True] * 7
    assert "level: green to orange" in run("log", "--out", pit.out).output


def test_a_spike_is_told_as_unconfirmed_and_then_withdrawn(make_pit, hook, cycle):
    rule = {"level": "red", "quantity": "displacement", "window": "10h", "enter": 50}
    pit = make_pit(notify=[{"url": hook.url}], warnings={"rules": [rule]})
    pit.tables["Q1"].iloc[100] += 60
    pit.write()
    cycle(pit, 99, 100)
    assert "rests on one unconfirmed reading" in pit.page()
    cycle(pit, 101)
    assert hook.titles == ["Q1: RED (up from green), unconfirmed", "Q1: GREEN (down from red), not borne out"]
    assert "rests on one unconfirmed reading" in hook.received[0]["message"]


def test_a_rise_needs_a_new_acknowledgement(make_pit, hook, cycle, run):
    pit = make_pit(notify=[{"url": hook.url}])
    cycle(pit, 320)
    run("ack", "BAD", "--out", pit.out, "--by", "Shift")
    cycle(pit, 322, 398, 399)
    assert [title.split(",")[0] for title in hook.titles] == [
        "BAD: YELLOW",
        "BAD: RED (up from yellow)",
        "Reminder. BAD: still RED",
    ]


def test_each_recipient_hears_of_their_sector_in_one_message(make_pit, make_hook, cycle):
    north, south = make_hook(), make_hook()
    notify = [{"url": north.url, "sector": "North wall"}, {"url": south.url, "sector": "south"}]
    sectors = {"North wall": ["BAD"], "South": ["Q1", "Q2"], "East": ["Q3"]}
    pit = make_pit(notify=[*notify, {"url": north.url, "sector": "East"}], sectors=sectors)
    pit.tables["Q3"] = pit.tables["Q3"].iloc[:300]
    pit.write()
    cycle(pit, 399)
    assert south.received == []
    [message] = north.received
    assert [line.split(":")[0] for line in message["message"].split("\n\n")[:2]] == ["BAD", "Q3"]


@pytest.mark.parametrize("damage", ["no data", "bad rule", "not TOML", "log"])
def test_everyone_hears_when_nothing_can_be_seen(make_pit, hook, cycle, monkeypatch, damage):
    monkeypatch.setenv("HOOK", hook.url)
    pit = make_pit(notify=[{"url": "${HOOK}", "level": "red"}])
    cycle(pit, 100)
    if damage == "no data":
        pit.tables = {name: table.iloc[:101] for name, table in pit.tables.items()}
        pit.write()
    elif damage == "log":
        (pit.out / "alarms.sqlite").write_bytes(b"not a database" * 100)
    else:
        pit.site_file.write_text(pit.site_file.read_text().replace('"velocity"', '"speed"' if "rule" in damage else ""))
    result = cycle(pit, 110)
    assert hook.titles == ["Site: data stopped" if damage == "no data" else "Site: the job is failing"]
    assert result.exit_code == (damage != "no data")


def test_messages_wait_for_a_receiver_that_is_down_and_come_in_order(make_pit, hook, make_hook, cycle):
    heart = make_hook()
    pit = make_pit(notify=[{"url": hook.url, "name": "Shift"}], watch={"heartbeat": heart.url})
    cycle(pit, 100)
    hook.mode = "down"
    result = cycle(pit, 320, 330, 398)
    assert ("A message to Shift waits" in result.output, len(heart.received)) == (True, 1)
    hook.mode = "up"
    cycle(pit, 398)
    assert [title.split(",")[0] for title in hook.titles] == [
        "BAD: YELLOW (up from green)",
        "BAD: RED (up from yellow)",
    ]
    assert len(heart.received) == 2


def test_a_receiver_that_hangs_delays_no_other_and_no_status(make_pit, make_hook, monkeypatch):
    stuck, sound = make_hook(), make_hook()
    stuck.mode, seen = "hanging", []
    pit = make_pit(notify=[{"url": f"{stuck.url}?rto=30"}, {"url": sound.url}])
    sound.on_message = lambda: seen.append(pit.status()["level"])
    monkeypatch.setattr(watcher, "BEFORE_MODEL_SECONDS", 0.1)
    with Watcher(pit.site_file, pit.out, "drift", 600) as watch:
        for row in (320, 398):
            watch.cycle(str(pit.times[row]))
            deadline = time.monotonic() + 15
            while len(seen) < 1 + (row == 398) and time.monotonic() < deadline:
                time.sleep(0.01)
        assert (seen, stuck.received) == (["yellow", "red"], [])
        stuck.mode = "up"
        stuck.released.set()
    assert stuck.titles == sound.titles


def test_names_and_notes_stay_text(make_pit, mailbox, cycle, run):
    name = "<b>x'); DROP TABLE changes;-- :smile: ${HOME}"
    pit = make_pit(notify=[{"url": f"{mailbox.url}&format=html"}])
    pit.keys["displacement"].append({"file": "odd.csv", "unit": "mm", "station": name})
    pit.tables.pop("BAD").to_csv(pit.folder / "odd.csv")
    pit.file("BAD").unlink()
    pit.write()
    cycle(pit, 398)
    run("ack", name, "--out", pit.out, "--by", "=1+2", "--note", "<script>alert(1)</script>")
    cycle(pit, 399)
    [mail] = mailbox
    assert name in mail["Subject"]
    assert "<b>" not in mail.get_body(["html"]).get_content()
    assert "&lt;script&gt;alert(1)" in pit.page()
    run("log", "--out", pit.out, "--csv", pit.folder / "log.csv")
    log = pd.read_csv(pit.folder / "log.csv")
    assert (name in set(log["station"]), "'=1+2" in set(log["who"])) == (True, True)


@pytest.mark.parametrize("address", ["{}/s3cr3tword", "nosuch://user:s3cr3tword@x", "s3cr3tword", "${{KEY}}"])
def test_a_secret_reaches_no_log_page_or_error(make_pit, hook, cycle, run, monkeypatch, caplog, address):
    hook.mode = "down"
    monkeypatch.setenv("KEY", hook.url.replace("//", "//user:s3cr3tword@"))
    pit = make_pit(notify=[{"url": address.format(hook.url)}, {"url": "s3cr3tword", "level": "purple"}])
    results = [cycle(pit, 398), run("watch", pit.site_file, "--test-message"), run("check", pit.site_file)]
    assert [result.exit_code for result in results] == [1, 1, 1]
    assert "Not sent to" in results[1].output
    said = [result.output.encode() for result in (*results, run("log", "--out", pit.out))] + [caplog.text.encode()]
    for text in [*said, *(path.read_bytes() for path in pit.out.iterdir())]:
        assert b"s3cr3t" not in text


def test_an_address_that_is_not_set_is_reported_before_it_is_needed(make_pit, hook, make_hook, cycle):
    heart = make_hook()
    pit = make_pit(notify=[{"url": hook.url}, {"url": "${NOT_SET}", "level": "red"}], watch={"heartbeat": heart.url})
    assert (cycle(pit, 100).exit_code, heart.received) == (1, [])
    assert "The environment variable NOT_SET is not set." in hook.received[0]["message"]


def test_a_test_message_reaches_every_address(make_pit, hook, mailbox, run):
    pit = make_pit(notify=[{"url": hook.url, "level": "red"}, {"url": mailbox.url, "escalate_after": "1h"}])
    assert run("watch", pit.site_file, "--test-message").exit_code == 0
    assert hook.titles == [mailbox[0]["Subject"]] == ["Pit (simulated): test message"]


def test_a_log_of_a_newer_format_is_left_alone(pit, cycle, run):
    cycle(pit, 100)
    with sqlite3.connect(pit.out / "alarms.sqlite") as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        db.execute("PRAGMA user_version = 2")
    before = (pit.out / "alarms.sqlite").read_bytes()
    assert "has format 2" in cycle(pit, 399).output
    assert "has format 2" in run("log", "--out", pit.out).output
    assert ((pit.out / "alarms.sqlite").read_bytes(), pit.status()["level"]) == (before, "red")
