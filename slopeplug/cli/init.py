"""`slopeplug init`."""

from pathlib import Path
from typing import Annotated

import typer

from slopeplug.cli.terminal import say
from slopeplug.errors import SiteError

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Data files, or folders of them.")]


def init(
    files: Files,
    out: Annotated[Path, typer.Option(help="The site file to write, or its folder.")] = Path("site.toml"),
    unit: Annotated[str | None, typer.Option(help="Of displacement, where the files state none.")] = None,
    timezone: Annotated[str | None, typer.Option(help="Of times that name none, and of the report.")] = None,
    date_order: Annotated[str | None, typer.Option(help="dmy, mdy or ymd, for dates like 03/04/05.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of files that are not UTF-8.")] = None,
    area: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="WEST SOUTH EAST NORTH", help="Of a table of points, read only those in this box."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the site file if there is one.")] = False,
) -> None:
    """Draft a site file from your data files, and say what they do not tell."""
    from slopeplug.output import write_text
    from slopeplug.site.inspection.draft import draft_site

    out = out if out.suffix == ".toml" else out / "site.toml"
    if out.exists() and not force:
        raise SiteError(f"{out} exists already. Choose another name with --out, or replace it with --force.")
    known = {"unit": unit, "date_order": date_order, "encoding": encoding, "area": area and list(area)}
    draft = draft_site(files, out.parent, timezone=timezone, **known)
    write_text(out, draft.text)
    for line in draft.found:
        say(line)
    if draft.questions:
        say("\nThe files do not tell:")
        for question in draft.questions:
            say(f"  - {question}")
    then = "Open it, answer each QUESTION, then run" if "# QUESTION" in draft.text else "Look it over, then run"
    say(f"\nWrote {out}. {then}: slopeplug check {out}")
