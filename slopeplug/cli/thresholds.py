"""`slopeplug thresholds`."""

from typing import Annotated

import typer

from slopeplug.cli.terminal import DEFAULT_OUT, OutFolder, SiteFile, say, show_table

Windows = Annotated[
    list[str] | None,
    typer.Option("--window", metavar="TIME", help="A velocity window to try, such as 24h. Repeatable."),
]


def thresholds(site: SiteFile, out: OutFolder = DEFAULT_OUT / "thresholds", windows: Windows = None) -> None:
    """Show what each velocity threshold would have done on this record, and draft rules."""
    from slopeplug.report.thresholds import write_threshold_report
    from slopeplug.site import load_site
    from slopeplug.warning.thresholds import study_thresholds
    from slopeplug.warning.triggers.settings import length_days
    from slopeplug.warning.wording import amount

    try:
        windows = sorted(windows or (), key=length_days)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--window") from None
    loaded = load_site(site)
    study = study_thresholds(loaded, windows)
    draft = write_threshold_report(out, loaded, study)
    floors = study.noise.dropna().groupby("window", sort=False)["noise_floor"]
    rows = [(window, amount(own.median()), amount(own.max())) for window, own in floors]
    say(f"{loaded.label}: noise floors in mm/day")
    show_table("", ["window", "median station", "noisiest"], rows)
    say(f"\n{draft}\nWrote report.html, draft-rules.toml and their tables in {out}")
