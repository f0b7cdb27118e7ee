"""The hourly job: judge the site, write that down, and only then run the model."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from slopeplug.blocks import BlockRunner
from slopeplug.errors import SlopeplugError, described
from slopeplug.monitoring.memory import recall
from slopeplug.monitoring.outputs import Outputs
from slopeplug.report.shift.report import ForecastRun
from slopeplug.site import Site, load_site
from slopeplug.site.inspection.findings import inspect_site
from slopeplug.warning.assessment import assess
from slopeplug.warning.status.site import SiteStatus

HERE = BlockRunner()


def judge(site_file: Path, outputs: Outputs, as_of: str | None, runner: BlockRunner = HERE) -> SiteStatus:
    """The site's status at `as_of` (in the site's zone; by default now), with faults in its files set aside.

    If the site cannot be judged at all, the outputs that stand are withdrawn, and a `SlopeplugError` says why.
    """
    try:
        site = load_site(site_file, as_of=as_of or "now", strict=False)
        status = assess(site, as_of, timezone=site.timezone, scheduler=runner.scheduler, progress=runner.progress)
        return recall(status, outputs.previous)
    except Exception as error:
        outputs.withdraw(described(error))
        raise SlopeplugError(described(error)) from error


def add_forecast(
    status: SiteStatus,
    outputs: Outputs,
    name: str,
    model: Callable[[Site], str | Path | None],
    runner: BlockRunner = HERE,
) -> tuple[SiteStatus, ForecastRun]:
    """Forecast, and write the outputs again whether or not that fails.

    `model` gives the site's model, as a name or a folder; or None if there is none yet, which writes nothing.
    """
    try:
        status = status.with_forecast() if status.site.foreseen else status  # these advisories need no model
        if not (chosen := model(status.site)):
            return status, ForecastRun(name)
        from slopeplug.evaluation.outlook import make_outlook

        outlook = make_outlook(status.site, chosen, scheduler=runner.scheduler, progress=runner.progress, status=status)
        run = ForecastRun(outlook.model, outlook.table, outlook.track_record, outlook.notes, inspect_site(status.site))
        status = status.with_forecast(outlook.table)
    except Exception as error:
        run = ForecastRun(name, error=described(error))
    outputs.publish(status, run)
    return status, run
