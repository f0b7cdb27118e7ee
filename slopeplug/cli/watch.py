"""`slopeplug watch`: the hourly job, unattended."""

from __future__ import annotations

import signal
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slopeplug.cli.forecast import MODEL_FAILED, NEEDS_MENDING, AsOf, Model
from slopeplug.cli.terminal import DEFAULT_OUT, OutFolder, SiteFile, complain, say
from slopeplug.errors import SiteError, described

if TYPE_CHECKING:
    from slopeplug.monitoring.watcher import Cycle, Watcher

Every = Annotated[
    str | None, typer.Option(metavar="TIME", help="The time between cycles.", show_default="10min; with --once, 1h")
]
Once = Annotated[bool, typer.Option("--once", help="Run one cycle, as under cron or Task Scheduler.")]
TestMessage = Annotated[bool, typer.Option("--test-message", help="Only send a test message to every address.")]


def watch(
    site: SiteFile,
    out: OutFolder = DEFAULT_OUT,
    every: Every = None,
    once: Once = False,
    as_of: AsOf = None,
    model: Model = "auto",
    test_message: TestMessage = False,
) -> None:
    """Run the hourly job again and again, with messages and an alarm log."""
    from slopeplug.monitoring.watcher import Watcher
    from slopeplug.warning.triggers.settings import length_days

    if test_message:
        raise typer.Exit(_send_tests(site))
    try:
        seconds = length_days(every or ("1h" if once else "10min")) * 86400
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--every") from None
    if not (site.is_file() or out.is_dir()):
        raise SiteError(f"There is no site file {site}. `slopeplug init FILE...` drafts one.")
    with Watcher(site, out, model, seconds, once=once) as watcher:
        if not once:
            _until_stopped(watcher, as_of)
            return
        cycle = watcher.cycle(as_of)
        _show(cycle)
    if cycle.problems or (cycle.run and cycle.run.error):
        raise typer.Exit(NEEDS_MENDING if cycle.problems else MODEL_FAILED)


def _until_stopped(watcher: Watcher, as_of: str | None) -> None:
    """The first Ctrl-C or SIGTERM lets the cycle end, and a second does not."""
    stopping = threading.Event()

    def stop(number: int, _: object) -> None:
        stopping.set()
        signal.signal(number, signal.default_int_handler)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    while not stopping.is_set():
        due = time.monotonic() + watcher.every_seconds
        try:
            cycle = watcher.cycle(as_of)
            _show(cycle)
        except Exception as error:
            cycle = None
            complain(f"This cycle failed: {described(error)}")
        awaits_model = cycle and cycle.run and cycle.run.state == "pending"
        while not stopping.is_set() and time.monotonic() < due:
            if awaits_model and watcher.model.has_just_trained():
                break
            time.sleep(0.2)
    say("Stopped.")


def _show(cycle: Cycle) -> None:
    from slopeplug.warning.status.summary import as_of_text, headline

    if cycle.status:
        facts = "; ".join(f"{what}: {which}" for what, which in headline(cycle.status).items())
        say(f"{cycle.status.site.label}, as of {as_of_text(cycle.status)}: {cycle.status.level}. {facts}.")
    for problem in cycle.problems:
        complain(problem)
    for recipient, cause in cycle.undelivered.items():
        complain(f"A message to {recipient} waits, and will be tried again. {cause}")
    if cycle.run and cycle.run.error:
        complain(f"The model {cycle.run.model} failed, so there is no forecast. {cycle.run.error}")


def _send_tests(site: Path) -> int:
    from concurrent.futures import ThreadPoolExecutor

    from slopeplug.monitoring.alarm_log import Message
    from slopeplug.monitoring.delivery import send
    from slopeplug.monitoring.plan import read_plan
    from slopeplug.site.settings import read_keys

    plan = read_plan(read_keys(site))
    for problem in plan.problems:
        complain(problem)
    if not plan.addresses:
        raise SiteError(f'{site} names nobody to tell. Add a [[notify]] table with url = "...".')
    addresses = plan.addresses | ({"the heartbeat": plan.watch.heartbeat} if plan.watch.heartbeat else {})
    message = Message("", f"{plan.site}: test message", "This is only a test. It says nothing of the slope.")
    with ThreadPoolExecutor(len(addresses)) as pool:
        errors = list(pool.map(lambda address: send(address, message), addresses.values()))
    for recipient, error in zip(addresses, errors, strict=True):
        complain(f"Not sent to {recipient}. {error}") if error else say(f"Sent to {recipient}.")
    return int(any(errors) or bool(plan.problems))
