"""`slopeplug ack` and `slopeplug log`: the alarm log of `slopeplug watch`."""

from pathlib import Path
from typing import Annotated

import typer

from slopeplug.cli.terminal import DEFAULT_OUT, say

WatchFolder = Annotated[Path, typer.Option("--out", help="The folder that `slopeplug watch` writes to.")]


def ack(
    station: Annotated[str, typer.Argument(help='A station; or "site", for stopped data or a failing job.')],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who acknowledges.", show_default=False)],
    out: WatchFolder = DEFAULT_OUT,
    note: Annotated[str, typer.Option(metavar="TEXT", help="What is being done.")] = "",
) -> None:
    """Acknowledge a station's alarms, which ends their reminders. The level stays as it is."""
    from slopeplug.monitoring.alarm_log import AlarmLog
    from slopeplug.monitoring.concerns import SITE
    from slopeplug.site.as_of import current_time
    from slopeplug.site.parsing.headings import station_key
    from slopeplug.spelling import iso_utc

    if not by.strip():
        raise typer.BadParameter("give your name.", param_hint="--by")
    with AlarmLog.existing(out) as log:
        names = {"site": SITE} | {station_key(name): name for name in log.levels()}
        for each in log.acknowledge(
            names.get(station_key(station), station), by.strip(), note, iso_utc(current_time())
        ):
            say(f"Acknowledged {each.station or 'site'}, {each.kind}: {each.state} since {each.since}.")


def log(
    out: WatchFolder = DEFAULT_OUT,
    last: Annotated[int, typer.Option(min=1, help="How many entries to show.")] = 50,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the whole log here instead.")] = None,
) -> None:
    """Show or export the alarm log: changes, messages and acknowledgements."""
    import pandas as pd

    from slopeplug.monitoring.alarm_log import ENTRY_COLUMNS, LOG_NAME, AlarmLog
    from slopeplug.output import write_csv

    with AlarmLog.existing(out) as opened:
        entries = opened.entries()
    if csv and csv.resolve() == (out / LOG_NAME).resolve():
        raise typer.BadParameter("that is the log itself.", param_hint="--csv")
    if csv:
        write_csv(csv, pd.DataFrame(entries, columns=ENTRY_COLUMNS))
        say(f"Wrote {len(entries):,} entries to {csv}")
        return
    if len(entries) > last:
        say(f"The last {last} of {len(entries):,} entries:")
    for time, entry, station, who, what, detail in entries[-last:]:
        subject = {"change": station or "site", "message": f"to {who}"}.get(entry, f"{station or 'site'}, by {who}")
        say(f"{time}  {entry}  {subject}  {what}  {''.join(detail.splitlines()[:1])}".strip())
