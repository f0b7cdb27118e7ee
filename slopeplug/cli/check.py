"""`slopeplug check`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slopeplug.cli.terminal import SiteFile, say, show_table
from slopeplug.errors import SiteError

if TYPE_CHECKING:
    import pandas as pd

    from slopeplug.site import Site
    from slopeplug.site.inspection.findings import Finding

SHOWN = 12
MOST_STATIONS_SHOWN = 50
HEADINGS = {
    "record": "The record",
    "step": 'Suspected steps, kept as they may be real slips. Remove one with an event of kind "offset"',
    "frozen": 'Frozen readings. Leave them out with an event of kind "ignore"',
    "interpolated": "Series that look interpolated",
    "weather": "Covariates",
}
GriddedFile = Annotated[
    Path | None, typer.Option("--out", help="Write the gridded readings here, and any covariates beside them.")
]
EditsFile = Annotated[Path | None, typer.Option("--edits", help="Write every edit, spike and finding here.")]
AsOf = Annotated[str | None, typer.Option("--as-of", help="Read the files only up to this time.")]


def check(site_file: SiteFile, out: GriddedFile = None, edits: EditsFile = None, as_of: AsOf = None) -> None:
    """Show what was read from a site's files, what was cleaned, and what looks wrong; and check its rules."""
    import pandas as pd

    from slopeplug.monitoring.plan import read_plan
    from slopeplug.output import write_csv
    from slopeplug.site import load_site
    from slopeplug.site.inspection.findings import inspect_site, spike_table, station_table, stopped_stations
    from slopeplug.site.settings import read_keys
    from slopeplug.site.write import write_covariates, write_displacement
    from slopeplug.warning.triggers.settings import read_settings

    site = load_site(site_file, as_of=as_of)
    read_settings(site)
    if problems := read_plan(read_keys(site_file)).problems:
        raise SiteError(f"{site_file}: {' '.join(problems)}")
    beside = out.with_stem(f"{out.stem}-covariates") if out and site.weather.shape[1] else None
    _spare_inputs(site_file, [path for path in (out, beside, edits) if path])
    spikes = spike_table(site)
    table = station_table(site, spikes)
    findings = [*stopped_stations(site, table), *inspect_site(site, spikes)]
    _show_readings(site, table)
    _show_references(site)
    _show_list("Notes on the files", list(site.notes), most=None)
    _show_list("Edits", [f"{_time(site, t)}  {who}  {kind}: {what}" for t, who, kind, what in site.edits.values])
    for kind, heading in HEADINGS.items():
        _show_list(heading, [_line(site, finding) for finding in findings if finding.kind == kind])
    say("" if findings or any(span.until is None for span in site.left_out) else "\nNothing looks wrong.")

    if out:
        write_displacement(site, out)
    if beside:
        write_covariates(site, beside)
    if edits:
        found = [(f.time, f.subject, f"finding: {f.kind}", f.message) for f in findings]
        listed = pd.DataFrame(found, columns=site.edits.columns).astype(site.edits.dtypes)
        write_csv(edits, pd.concat([site.edits, spikes, listed]).sort_values("time", kind="stable", ignore_index=True))
    for path in filter(None, (out, beside, edits)):
        say(f"Wrote {path}")


def _spare_inputs(site_file: Path, outputs: list[Path]) -> None:
    from slopeplug.site.parsing.files import site_files
    from slopeplug.site.settings import read_settings

    inputs = {path.resolve() for path in (site_file, *site_files(site_file.parent, read_settings(site_file)))}
    for path in outputs:
        if path.resolve() in inputs:
            raise SiteError(f"{path} is one of this site's own files, and is not replaced. Choose another name.")


def _show_readings(site: Site, table: pd.DataFrame) -> None:
    import pandas as pd

    first, last = (_time(site, time) for time in site.times[[0, -1]])
    say(f"{site.label}: {len(site.times):,} rows of {site.times.freqstr}, from {first} to {last} (UTC)")
    if len(table) > MOST_STATIONS_SHOWN:
        say(
            f"{len(table):,} stations. The median one has {table['rows read'].median():,.0f} rows read and moved "
            f"{table['moved (mm)'].median():,.1f} mm. These moved furthest, or have far fewer rows:"
        )
        sparse = table[table["rows read"] < table["rows read"].median() / 2].nsmallest(SHOWN // 2, "rows read")
        table = table.loc[table.nlargest(SHOWN, "moved (mm)").index.union(sparse.index, sort=False)]
        table = table.drop(columns=["first", "axes"])
    times = [name for name in ("first", "last") if name in table]
    cells = {name: ["" if time is pd.NaT else _time(site, time) for time in table[name]] for name in times}
    cells |= {name: column.round(1).map("{:,}".format) for name, column in table.drop(columns=times).items()}
    rows = list(map(list, zip(table.index, *cells.values(), strict=True)))
    show_table("", ["station", *cells], rows, text_columns=1 + len(times))
    if site.weather.shape[1]:
        rows = [
            [
                name,
                site.units.get(name, ""),
                "summed" if name in site.totals else "averaged",
                f"{column.notna().mean():.0%}",
            ]
            + [f"{value:.5g}" for value in (column.min(), column.mean(), column.max())]
            for name, column in site.weather.items()
        ]
        say("")
        show_table("", ["covariate", "unit", "gridded", "cover", "least", "mean", "most"], rows, text_columns=3)


def _show_references(site: Site) -> None:
    from slopeplug.site.references import FITTED, reference_notes

    if len(site.references) < 2 and not (len(site.correction) or site.left_out):
        return
    table = site.correction
    ranges = [f"{name} {table[name].min():+.1f} to {table[name].max():+.1f}" for name in FITTED if table[name].count()]
    lines = [f"{len(table):,} rounds, corrected by {', '.join(ranges) or 'nothing'}."]
    lines += reference_notes(site.left_out, lambda time: _time(site, time))
    if ended := Counter(f"{span.station} {span.reason}" for span in site.left_out if span.until):
        lines.append(f"Earlier spells out: {', '.join(f'{who} ({count:,})' for who, count in sorted(ended.items()))}.")
    if len(site.references) < 3:
        lines.append("So few references can hardly check each other. It takes three to tell which one moves.")
    _show_list(f"References {', '.join(site.references)}", lines, most=None)


def _show_list(heading: str, lines: list[str], most: int | None = SHOWN) -> None:
    if lines:
        say(f"\n{heading}:")
        for line in lines[:most]:
            say(f"  {line}")
        if most and len(lines) > most:
            say(f"  ... and {len(lines) - most:,} more; --edits FILE lists them all.")


def _line(site: Site, finding: Finding) -> str:
    return "  ".join(filter(None, (finding.time and _time(site, finding.time), finding.subject, finding.message)))


def _time(site: Site, time: pd.Timestamp) -> str:
    shown = {"s": 19, "min": 16, "h": 16}.get(site.times.freq.rule_code, 10)
    return str(time)[:shown] + "Z" * (shown > 10 and site.timezone != "UTC")
