"""The job's output folder: status.json, report.html, forecast.csv and the GeoJSON."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from slopeplug.errors import described
from slopeplug.monitoring.last_status import LastStatus
from slopeplug.monitoring.memory import unconfirmed
from slopeplug.output import write_csv, write_text
from slopeplug.report.maps.geojson import groups_geojson, points_geojson
from slopeplug.report.shift.report import FORECAST_COLUMNS, ForecastRun, Upkeep, notice, shift_report
from slopeplug.warning.readings.health import OK, STALE
from slopeplug.warning.status.site import SiteStatus

LOCK_SECONDS = 15.0
"""How long a run waits for another to finish writing. It waits once, since the other may have stalled."""
GEOJSON = ("points.geojson", "groups.geojson")


class Outputs:
    """The writer of one run's output files. A failure to write is never raised, and is listed in `problems`.

    A file that cannot be replaced is removed, so that an old one cannot pass for new.
    """

    def __init__(self, folder: Path, started_ns: int) -> None:
        self.folder, self.started_ns = folder, started_ns
        self.problems: dict[str, str] = {}
        self.upkeep: Upkeep | None = None
        self.overtaken = False
        """Whether a run that started later has written, after which this one does not."""
        self._patience_seconds = LOCK_SECONDS

    @cached_property
    def previous(self) -> LastStatus | None:
        """The status.json that stood when this was first asked, if it could be read."""
        return LastStatus.parse(self._stored_status())

    def publish_status(self, status: SiteStatus, run: ForecastRun) -> None:
        """Write status.json and, once the model has ended, forecast.csv."""
        outcome = {"state": run.state, "model": run.model, "error": run.error, "notes": list(run.notes)}
        text = status.to_json(forecast=outcome, digest=status.digest)
        with self._turn() as mine:
            if mine and run.state != "pending":
                self._write_forecast(run.table)
            if mine:
                self._write_text("status.json", text)

    def publish_report(self, status: SiteStatus, run: ForecastRun) -> None:
        """Write the report, and the GeoJSON if the site has latitudes."""
        if self.overtaken:
            return
        # These take longest, and are made outside the lock so that a run stalled in them holds up no other.
        page = self._made("report.html", lambda: shift_report(status, run, self.upkeep))
        layers = {
            name: self._made(name, partial(make, status))
            for name, make in zip(GEOJSON, (points_geojson, groups_geojson), strict=True)
        }
        with self._turn() as mine:
            if not mine:
                return
            if not (page and self._write_text("report.html", page)):
                cause = f"The full report could not be written. {self.problems['report.html']}"
                self._write_text("report.html", notice(status.to_dict(), cause))
            for name, text in layers.items():
                self._write_text(name, text) if text else self._remove(name)

    def publish(self, status: SiteStatus, run: ForecastRun) -> None:
        """`publish_status`, and then `publish_report`."""
        self.publish_status(status, run)
        self.publish_report(status, run)

    def withdraw(self, cause: str) -> None:
        """Mark what an earlier run left as no longer judged: alarms hold, and nothing stays green."""
        if not any((self.folder / name).exists() for name in ("status.json", "report.html", *GEOJSON)):
            return
        with self._turn() as mine:
            if not mine:
                return
            self._write_forecast(None)
            for name in GEOJSON:
                self._withdraw_layer(name, cause)
            if not LastStatus.parse(text := self._stored_status()):
                for name in ("status.json", "report.html"):
                    self._remove(name)
                return
            content, note = json.loads(text), f"The site could not be judged again, so these levels are old. {cause}"
            _unconfirm([*content["stations"], *content.get("groups", ())])
            outcome: dict[str, Any] = {"state": "failed", "model": None, "error": cause, "notes": []}
            content |= {"level": unconfirmed(content["level"]), "notes": [note], "error": cause, "forecast": outcome}
            self._write_text("status.json", json.dumps(content, ensure_ascii=False) + "\n")
            self._write_text("report.html", notice(content, note))

    def _withdraw_layer(self, name: str, cause: str) -> None:
        try:
            content = json.loads((self.folder / name).read_bytes())
            _unconfirm(feature["properties"] for feature in content["features"])
        except (OSError, ValueError, LookupError, TypeError):
            self._remove(name)
        else:
            self._write_text(name, json.dumps(content | {"error": cause}, ensure_ascii=False) + "\n")

    def _stored_status(self) -> bytes:
        try:
            return (self.folder / "status.json").read_bytes()
        except OSError:
            return b""

    def _made(self, name: str, make: Callable[[], str | None]) -> str | None:
        try:
            return make()
        except Exception as error:
            self.problems[name] = described(error)
            return None

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        """Lock the folder, and yield whether no run that started later has written to it.

        If the lock cannot be had, the run writes without it: an alarm matters more than the order of two runs.
        """
        lock, stamp = FileLock(self.folder / ".lock", timeout=self._patience_seconds), self.folder / ".started"
        try:
            lock.acquire()
        except OSError:  # which a timeout is too
            self._patience_seconds = 0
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

    def _write_text(self, name: str, text: str) -> bool:
        return self._write(name, lambda path: write_text(path, text))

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


def _unconfirm(entries: Iterable[dict[str, Any]]) -> None:
    for entry in entries:
        entry["level"] = unconfirmed(entry["level"])
        if entry["health"] == OK:
            entry["health"], entry["reason"] = STALE, f"When last judged: {entry['reason']}"
