"""The hourly job, again and again, with messages and an alarm log."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from slopeplug.errors import SiteError, SlopeplugError, described
from slopeplug.monitoring import concerns
from slopeplug.monitoring.alarm_log import LOG_NAME, AlarmLog, Message
from slopeplug.monitoring.concerns import RED, concerns_of, site_concern
from slopeplug.monitoring.delivery import Couriers, deliver, send
from slopeplug.monitoring.job import add_forecast, judge
from slopeplug.monitoring.messages import post_messages
from slopeplug.monitoring.outputs import Outputs
from slopeplug.monitoring.plan import Plan, read_plan, without_secrets
from slopeplug.monitoring.retraining import KeptModel
from slopeplug.output import write_text
from slopeplug.report.shift.report import ForecastRun, Upkeep
from slopeplug.site.as_of import current_time
from slopeplug.site.settings import read_keys
from slopeplug.spelling import iso_utc
from slopeplug.warning.status.site import SiteStatus
from slopeplug.warning.status.summary import as_of_text

BEFORE_MODEL_SECONDS = 5.0
"""How long messages get to themselves, before the model runs."""
BEFORE_EXIT_SECONDS = 30.0
MISSED_CYCLES = 3
"""After this many cycles without news, but at least `LEAST_FRESH_SECONDS`, the page says that it is old."""
LEAST_FRESH_SECONDS, RELOAD_SECONDS = 300, 120


class Cycle(NamedTuple):
    """How one cycle went."""

    status: SiteStatus | None
    """None if the site could not be judged."""
    run: ForecastRun | None
    problems: list[str]
    """What someone must mend."""
    undelivered: dict[str, str]
    """Why, by recipient."""


class Watcher:
    """One site's watch over one folder. While it is open as a context, a second one is refused.

    Parameters
    ----------
    site_file, folder
        The site file, which is read again in each cycle, and the folder of outputs.
    model
        A model's name, to train and keep; or a saved model's folder, to use as it is.
    every_seconds
        The time between cycles.
    once
        Whether this process runs a single cycle, as under cron. It then trains a model that is due before it ends.
    """

    def __init__(self, site_file: Path, folder: Path, model: str, every_seconds: float, *, once: bool = False) -> None:
        self.site_file, self.folder, self.every_seconds, self.once = site_file, folder, every_seconds, once
        self.model = KeptModel(site_file, folder, model)
        self._lock = FileLock(folder / ".watch.lock", timeout=0)
        self._couriers = Couriers()
        self._keys: Mapping[str, Any] | None = None
        self._stored: AlarmLog | None = None
        self._spare = self._log = AlarmLog(None)  # in memory, for when the file cannot be written

    def __enter__(self) -> Watcher:
        try:
            self._lock.acquire()
        except Timeout:
            raise SlopeplugError(f"Another `slopeplug watch` is at work in {self.folder}.") from None
        return self

    def __exit__(self, *_: object) -> None:
        self.model.stop()
        self._couriers.wait(BEFORE_EXIT_SECONDS)
        for log in filter(None, (self._stored, self._spare)):
            log.close()
        self._lock.release()

    def cycle(self, as_of: str | None = None) -> Cycle:
        """Judge the site, write that down and tell people; then forecast. No failure of any step is raised."""
        outputs, self.model.as_of = Outputs(self.folder, time.time_ns()), as_of
        plan, pending = self._plan(), ForecastRun(self.model.name)
        problems = [*plan.problems, *plan.unset]
        status = self._judge(outputs, problems, as_of)
        self._record(problems, partial(self._tell, plan, status, problems, as_of))
        for recipient, address in plan.addresses.items():
            self._couriers.start(recipient, partial(deliver, self._log, recipient, address))
        if not status:
            self._couriers.wait(BEFORE_MODEL_SECONDS)
            return Cycle(None, None, problems, self._undelivered(plan))

        # If no warning has changed, the page that stands is true enough until the forecast is there.
        unchanged = bool(outputs.previous and outputs.previous.has_forecast_for(status))
        if not unchanged:
            outputs.upkeep = self._upkeep()
            outputs.publish_report(status, pending)
        undelivered = self._settle(plan, status, sound=not (problems or outputs.problems))
        outputs.upkeep = self._upkeep(undelivered)
        status, run = self._forecast(plan, status, outputs, problems, as_of)
        if unchanged and run.state == "pending":
            outputs.publish(status, run)
        return Cycle(status, run, problems, undelivered)

    def _judge(self, outputs: Outputs, problems: list[str], as_of: str | None) -> SiteStatus | None:
        """The status, written to status.json; or None. What went wrong is added to `problems`."""
        status = None
        try:
            status = judge(self.site_file, outputs, as_of)
            outputs.publish_status(status, ForecastRun(self.model.name))
            problems += status.timeline.absent_stations.values()
        except SlopeplugError as error:
            problems.append(f"The site cannot be judged, so no new alarm can be raised. {error}")
        problems += [f"Could not write {name}: {cause}" for name, cause in outputs.problems.items()]
        return status

    def _settle(self, plan: Plan, status: SiteStatus, *, sound: bool) -> dict[str, str]:
        """Wait for the messages to go out, and send the heartbeat. Returns why any is undelivered, by recipient."""
        self._couriers.wait(BEFORE_MODEL_SECONDS)
        if not self._undelivered(plan) and sound:
            self._beat(plan, status)
        if self.once:  # the next run must not be refused while this one trains
            self._couriers.wait(BEFORE_EXIT_SECONDS)
            self._lock.release()
        return self._undelivered(plan)

    def _forecast(
        self, plan: Plan, status: SiteStatus, outputs: Outputs, problems: list[str], as_of: str | None
    ) -> tuple[SiteStatus, ForecastRun]:
        """Run the model, and log how it went: people hear of that in the next cycle."""
        model = partial(self.model.current, retrain_days=plan.watch.retrain, wait=self.once)
        status, run = add_forecast(status, outputs, self.model.name, model)
        if run.error:
            self.model.distrust()
        trouble = run.error or self.model.error or "; ".join(outputs.problems.values())
        if trouble or run.state == "ok":
            concern = site_concern(concerns.MODEL, trouble)
            self._record(problems, lambda log: log.update([concern], _time(status, as_of)))
        return status, run

    def _plan(self) -> Plan:
        """Who is told of what: from the site file or, while that cannot be read, from the last that could."""
        with suppress(SiteError, OSError):
            self._keys = read_keys(self.site_file)
        if self._keys is None:
            with suppress(sqlite3.Error):
                return read_plan(self._open().kept("plan") or {})
        return read_plan(self._keys or {})

    def _open(self) -> AlarmLog:
        self._stored = self._stored or AlarmLog(self.folder / LOG_NAME)
        return self._stored

    def _record(self, problems: list[str], write: Callable[[AlarmLog], None]) -> None:
        """Write to the alarm log; if that fails, to one in memory, so that messages still go out."""
        try:
            self._log = self._open()
            with self._log.transaction():
                write(self._log)
        except sqlite3.Error as error:
            if (problem := f"The alarm log {LOG_NAME} cannot be written: {described(error)}") not in problems:
                problems.append(problem)
            self._log = self._spare
            with self._log.transaction():
                write(self._log)

    def _tell(
        self, plan: Plan, status: SiteStatus | None, problems: list[str], as_of: str | None, log: AlarmLog
    ) -> None:
        now, standing = _time(status, as_of), log.standing()
        found = [site_concern(concerns.JOB, " ".join(problems), RED)]
        if status:
            found += concerns_of(status, {key: each.state for key, each in standing.items()})
        log.update(found, now)
        if self._keys:
            log.keep("plan", without_secrets(self._keys))
        members = {group.name: group.stations for group in status.groups} if status else {}
        post_messages(log, plan, now, f"As of {as_of_text(status) if status else now}.", members)

    def _undelivered(self, plan: Plan) -> dict[str, str]:
        with suppress(sqlite3.Error):
            return {name: cause for name, cause in self._log.undelivered().items() if name in plan.addresses}
        return {}

    def _upkeep(self, undelivered: Iterable[str] = ()) -> Upkeep:
        levels = {}
        with suppress(sqlite3.Error):
            levels = {station: each._asdict() for station, each in self._log.levels().items()}
        return Upkeep(
            max(MISSED_CYCLES * self.every_seconds, LEAST_FRESH_SECONDS), RELOAD_SECONDS, levels, list(undelivered)
        )

    def _beat(self, plan: Plan, status: SiteStatus) -> None:
        """Renew the heartbeat file, and tell its address. Only a sound cycle calls this.

        The heartbeat stops when anything does, so that silence cannot pass for safety.
        """
        with suppress(OSError):
            write_text(self.folder / "heartbeat.txt", iso_utc(current_time()) + "\n")
        if plan.watch.heartbeat:
            message = Message("", f"{plan.site}: heartbeat", f"{status.level}, as of {as_of_text(status)}.")
            self._couriers.start(None, partial(send, plan.watch.heartbeat, message))


def _time(status: SiteStatus | None, as_of: str | None) -> str:
    """The cycle's own time: the as-of time if one was given, and otherwise the clock's."""
    return iso_utc((status.as_of if status and as_of else current_time()).floor("s"))
