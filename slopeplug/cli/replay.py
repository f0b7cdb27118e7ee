"""`slopeplug replay`."""

from typing import Annotated

import typer

from slopeplug.cli.terminal import DEFAULT_OUT, MOST_STATIONS_SHOWN, OutFolder, SiteFile, say, show_table
from slopeplug.errors import SiteError

From = Annotated[
    str | None, typer.Option("--from", metavar="TIME", help="Report from here; earlier readings still count.")
]
To = Annotated[str | None, typer.Option("--to", metavar="TIME", help="Report up to here. A date includes its day.")]


def replay(site: SiteFile, out: OutFolder = DEFAULT_OUT / "replay", start: From = None, end: To = None) -> None:
    """Report a period, or the whole record: movement, data availability and the warnings that would have stood."""
    import pandas as pd

    from slopeplug.output import write_csv
    from slopeplug.report.replay import write_replay_report
    from slopeplug.site import load_site
    from slopeplug.site.parsing.clock import Moment
    from slopeplug.warning.levels.timeline import TIMELINE, Timeline, replay_table
    from slopeplug.warning.wording import amount

    since, until = (text and Moment.parse(text) for text in (start, end))
    loaded = load_site(site, strict=False)
    first = pd.Timestamp(since.first("UTC" if loaded.dated else loaded.timezone)) if since else loaded.times[0]
    last = pd.Timestamp(until.last(loaded.timezone)) if until else loaded.row_ends[-1]
    rows = int(loaded.row_ends.searchsorted(last, side="right"))
    if not rows or first > loaded.times[rows - 1]:
        raise SiteError(
            f"That period holds no row of {loaded.name}, which runs from {loaded.times[0]} to {loaded.times[-1]} UTC."
        )
    loaded = loaded.known_by(last).head(rows) if until else loaded
    timeline = Timeline(loaded, batches_kept=0)
    table = replay_table(timeline, first)
    write_csv(out / "timeline.csv", table[TIMELINE])
    stations = write_replay_report(out / "report.html", timeline, table)[:MOST_STATIONS_SHOWN]
    show_table(
        loaded.label,
        ["station", "worst level", "onsets", "moved (mm)", "data ok"],
        [(s.station, s.worst, str(len(s.onsets)), amount(s.moved_mm), f"{s.healthy_share:.1%}") for s in stations],
        text_columns=2,
    )
    if more := len(timeline.names) - len(stations):
        say(f"The other {more:,} stations are in timeline.csv.")
    for note in timeline.notes:
        say(note)
    say(f"Wrote timeline.csv and report.html in {out}")
    if timeline.absent_stations:
        raise typer.Exit(1)
