import email.policy
import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import tomli_w
from aiosmtpd.controller import Controller


class Pit:
    """A file for each of three quiet stations and one, BAD, that runs to failure just after the last reading."""

    def __init__(self, folder, step="1h", seed=0, readings=400, **keys):
        self.folder, self.out, self.site_file = folder, folder / "out", folder / "site.toml"
        self.times = pd.date_range("2024-01-01 08:00", periods=readings, freq=step)
        rng, share = np.random.default_rng(seed), np.arange(readings) / readings
        failing = -300 * np.log1p(-np.clip(2 * share - 1, 0, None)) - 300 * np.clip(2 * share - 1, 0, None)
        self.tables = {
            name: pd.DataFrame(
                500 + np.outer(failing * (name == "BAD"), [0.1, 1, -0.2]) + rng.normal(0, 0.3, (readings, 3)),
                self.times.rename("time"),
                ["north", "east", "up"],
            )
            for name in ("BAD", "Q1", "Q2", "Q3")
        }
        per_day = pd.Timedelta("1D") / pd.Timedelta(step)
        window = f"{12 * pd.Timedelta(step).total_seconds():.0f}s"
        rules = [
            {"level": level, "quantity": "velocity", "window": window, "enter": enter * per_day, "action": action}
            for level, enter, action in [("yellow", 1.0, "Inspect."), ("red", 8.0, "Withdraw.")]
        ]
        self.keys = {
            **{"name": "Pit", "step": step, "lookback": 24, "horizon": 6, "simulated": True},
            "displacement": [{"file": "gnss/{station}.csv", "unit": "mm"}],
            "warnings": {"rules": rules},
            **keys,
        }
        (folder / "gnss").mkdir()
        self.write()

    def file(self, station):
        return self.folder / "gnss" / f"{station}.csv"

    def write(self):
        self.site_file.write_text(tomli_w.dumps(self.keys), encoding="utf-8")
        for name, table in self.tables.items():
            table.to_csv(self.file(name), float_format="%.3f")

    def words(self, row, *more, command="forecast"):
        options = ["--as-of", self.times[row], "--out", self.out, "--model", "drift", *more]
        return [command, *map(str, [self.site_file, *options])]

    def status(self):
        return json.loads((self.out / "status.json").read_text(encoding="utf-8"))

    def levels(self):
        return {each["station"]: each["level"] for each in self.status()["stations"]}

    def page(self):
        return (self.out / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="session")
def make_pit(tmp_path_factory):
    return lambda *settings, **keys: Pit(tmp_path_factory.mktemp("pit"), *settings, **keys)


@pytest.fixture
def pit(make_pit):
    return make_pit()


class Hook(ThreadingHTTPServer):
    """A webhook receiver on the loopback address. Its `mode` is "up", "down" or "hanging"."""

    def __init__(self):
        self.received, self.mode, self.released, self.on_message = [], "up", threading.Event(), lambda: None
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def titles(self):
        return [message["title"].replace("Pit (simulated). ", "") for message in self.received]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.mode == "hanging":
            self.server.released.wait(20)
        if self.server.mode == "up":
            self.server.received.append(message)
            self.server.on_message()
        with suppress(OSError):
            self.send_response(200 if self.server.mode == "up" else 503)
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def make_hook():
    hooks = []
    yield lambda: hooks.append(Hook()) or hooks[-1]
    for hook in hooks:
        hook.released.set()
        hook.shutdown()
        hook.server_close()


@pytest.fixture
def hook(make_hook):
    return make_hook()


@pytest.fixture
def mailbox():
    """An SMTP server on the loopback address."""

    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    box = Mailbox()
    server = Controller(box, hostname="127.0.0.1", port=port, server_hostname="localhost")
    box.url = f"mailto://127.0.0.1:{port}?from=watch@example.com&to=shift@example.com"
    server.start()
    yield box
    server.stop()
