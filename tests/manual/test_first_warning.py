"""The engineer's tutorial, followed as written. Its mail account is stood in for by a webhook on this machine."""

import json
import re
import shlex
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "first-warning.md"


@pytest.fixture
def inbox():
    messages = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}/", messages
        server.shutdown()


def test_the_tutorial_gives_what_it_shows(run, inbox, monkeypatch):
    (address, messages), site_file, printed = inbox, Path("site.toml"), ""
    _install, *blocks = re.findall(r"^```(\w*)\n(.*?)^```$", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    for language, text in blocks:
        if language == "toml" and text.startswith("name"):
            site_file.write_text(re.sub(r"(?m)^name = .*\n", text, site_file.read_text()))
        elif language == "toml":
            site_file.write_text(f"{site_file.read_text()}\n{text}")
        elif language == "text":
            seen = " ".join([printed, *messages, Path("exports/displacement.csv").read_text()[:200]]).split()
            assert [line for line in text.splitlines() if " ".join(line.split()) not in " ".join(seen)] == []
        else:
            for program, *words in map(shlex.split, text.splitlines()):
                if program == "export":
                    monkeypatch.setenv(words[0].partition("=")[0], address)
                    continue
                result = run(*words)
                assert (program, result.exit_code) == ("slopeplug", 0), result.output
                printed += result.output
    assert len(messages) == 2 and "Night shift" in result.output
    assert "Simulated data" in Path("shift/report.html").read_text(encoding="utf-8")
