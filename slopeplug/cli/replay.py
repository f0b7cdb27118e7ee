"""`slopeplug replay`."""

import typer

from slopeplug.cli.terminal import DEFAULT_OUT, OutFolder, SiteFile, say, show_table


def replay(site: SiteFile, out: OutFolder = DEFAULT_OUT / "replay") -> None:
    """Write the warnings that would have stood at each past time."""
    from slopeplug import warning
    from slopeplug.output import write_csv
    from slopeplug.report.replay import write_replay_report
    from slopeplug.site import load_site
    from slopeplug.warning.settings import read_settings
    from slopeplug.warning.timeline import file_notes

    loaded = load_site(site, strict=False)
    timeline = warning.replay(loaded)
    write_csv(out / "timeline.csv", timeline)
    stations = write_replay_report(out / "report.html", loaded, timeline)
    rows = [(each.station, each.worst, str(len(each.onsets))) for each in stations]
    title = f"{loaded.name}{' (simulated)' if loaded.simulated else ''}"
    show_table(title, ["station", "worst level", "onsets"], rows, text_columns=2)
    settings = read_settings(loaded, strict=False)
    for note in file_notes(loaded, settings):
        say(note)
    say(f"Wrote timeline.csv and report.html in {out}")
    if settings.absent_stations(loaded):
        raise typer.Exit(1)
