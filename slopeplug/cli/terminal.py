"""What the commands share: common arguments, and printing that never reads users' text as markup."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

SiteFile = Annotated[Path, typer.Argument(metavar="SITE", help="The site file.", show_default=False)]
OutFolder = Annotated[Path, typer.Option("--out", help="The folder to write to.")]
DEFAULT_OUT = Path("slopeplug-out")


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    console().print(message, soft_wrap=True)


def complain(message: str) -> None:
    console(stderr=True).print(message, style="red", soft_wrap=True)


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    """Print a table whose first `text_columns` are left-aligned and whose others are numbers."""
    table = Table(title=title, title_justify="left", box=None, pad_edge=False)
    for position, name in enumerate(header):
        table.add_column(name, justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console().print(table)
