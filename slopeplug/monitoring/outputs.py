"""The job's output folder: status.json, report.html and forecast.csv."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from filelock import FileLock
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from slopeplug.errors import described
from slopeplug.monitoring.memory import unconfirmed
from slopeplug.output import write_csv, write_text
from slopeplug.report.shift import FORECAST_COLUMNS, ForecastRun, Upkeep, notice, shift_report
from slopeplug.warning.health import OK, STALE
from slopeplug.warning.status import SiteStatus

LOCK_SECONDS = 120
_Level = Literal["not set", "green", "unknown", "yellow", "orange", "red"]
_Time = Annotated[str, Field(pattern="Z$"), AfterValidator(datetime.fromisoformat)]


class _StoredStation(BaseModel):
    station: str
    level: _Level
    health: str
    reason: str
    action: str
    last_reading: _Time | None


class _StoredStatus(BaseModel):
    """What a later run needs of status.json."""

    site: str
    as_of: _Time
    level: _Level
    stations: list[_StoredStation]


class Outputs:
    """One run's hold on the folder. No failure to write is raised: each is listed in `problems`.

    A file that cannot be replaced is removed, so that an old one cannot pass for new.
    """

    def __init__(self, folder: Path, started_ns: int) -> None:
        self.folder, self.started_ns = folder, started_ns
        self.problems: dict[str, str] = {}
        self.upkeep: Upkeep | None = None
        self.overtaken = False
        """Whether a run that started later has written, after which this one does not."""

    def previous(self) -> dict[str, Any] | None:
        """The status.json that stands, if it can be read."""
        try:
            text = (self.folder / "status.json").read_bytes()
            _StoredStatus.model_validate_json(text)
        except (OSError, ValidationError):
            return None
        return dict(json.loads(text))

    def publish_status(self, status: SiteStatus, run: ForecastRun) -> dict[str, Any]:
        """Write status.json and, once the model has ended, forecast.csv. Returns the content of the first."""
        outcome = {"state": run.state, "model": run.model, "error": run.error, "notes": list(run.notes)}
        content = status.to_dict() | {"forecast": outcome}
        with self._turn() as mine:
            if mine and run.state != "pending":
                self._write_forecast(run.table)
            if mine:
                self._write_status(content)
        return content

    def publish(self, status: SiteStatus, run: ForecastRun) -> None:
        """`publish_status`, and then the report."""
        content = self.publish_status(status, run)
        if self.overtaken:
            return
        # The page takes longest, and is made outside the lock so that a run stalled in it holds up no other.
        try:
            page = shift_report(status, run, self.upkeep)
        except Exception as error:
            page, self.problems["report.html"] = "", described(error)
        with self._turn() as mine:
            if mine and not (page and self._write("report.html", lambda path: write_text(path, page))):
                self._write_notice(content, f"The full report could not be written. {self.problems['report.html']}")

    def withdraw(self, cause: str) -> None:
        """Mark what an earlier run left as no longer judged: alarms hold, and nothing stays green."""
        if not any((self.folder / name).exists() for name in ("status.json", "report.html")):
            return
        with self._turn() as mine:
            if not mine:
                return
            self._write_forecast(None)
            if not (content := self.previous()):
                for name in ("status.json", "report.html"):
                    self._remove(name)
                return
            note = f"The site could not be judged again, so these levels are old. {cause}"
            for station in content["stations"]:
                station["level"] = unconfirmed(station["level"])
                if station["health"] == OK:
                    station["health"], station["reason"] = STALE, f"When last judged: {station['reason']}"
            outcome: dict[str, Any] = {"state": "failed", "model": None, "error": cause, "notes": []}
            content |= {"level": unconfirmed(content["level"]), "notes": [note], "error": cause, "forecast": outcome}
            self._write_status(content)
            self._write_notice(content, note)

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        """Lock the folder, and yield whether no run that started later has written to it.

        If the lock cannot be had, the run writes without it: an alarm matters more than the order of two runs.
        """
        lock, stamp = FileLock(self.folder / ".lock", timeout=LOCK_SECONDS), self.folder / ".started"
        with suppress(OSError):
            lock.acquire()
        try:
            with suppress(OSError, ValueError):
                # A stamp from the future only shows that the clock has been set back.
                self.overtaken |= self.started_ns < int(stamp.read_text(encoding="utf-8")) <= time.time_ns()
            if not self.overtaken:
                with suppress(OSError):
                    write_text(stamp, str(self.started_ns))
            yield not self.overtaken
        finally:
            lock.release()

    def _write_status(self, content: dict[str, Any]) -> None:
        text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
        self._write("status.json", lambda path: write_text(path, text))

    def _write_notice(self, content: dict[str, Any], cause: str) -> None:
        self._write("report.html", lambda path: write_text(path, notice(content, cause)))

    def _write_forecast(self, table: pd.DataFrame | None) -> None:
        table = pd.DataFrame(columns=FORECAST_COLUMNS) if table is None else table
        self._write("forecast.csv", lambda path: write_csv(path, table))

    def _write(self, name: str, write: Callable[[Path], None]) -> bool:
        try:
            write(self.folder / name)
        except Exception as error:
            self.problems[name] = described(error)
            self._remove(name)
            return False
        return True

    def _remove(self, name: str) -> None:
        with suppress(OSError):
            (self.folder / name).unlink()
