"""What the commands share: common arguments, and printing that never reads users' text as markup."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

SiteFile = Annotated[Path, typer.Argument(metavar="SITE", help="The site file.", show_default=False)]
OutFolder = Annotated[Path, typer.Option("--out", help="The folder to write to.")]
DEFAULT_OUT = Path("slopeplug-out")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit here."""
        raise BrokenPipeError


def console(*, stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    _print(message, soft_wrap=True)


def complain(message: str) -> None:
    _print(message, stderr=True, style="red", soft_wrap=True)


def _print(content: str | Table, *, stderr: bool = False, **style: Any) -> None:
    """A closed pipe, a full log or a narrow encoding costs only the words: the command goes on to its exit code."""
    stream = sys.stderr if stderr else sys.stdout
    try:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        console(stderr=stderr).print(content, **style)
    except OSError:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    """Print a table whose first `text_columns` are left-aligned and whose others are numbers."""
    table = Table(title=title, title_justify="left", box=None, pad_edge=False)
    for position, name in enumerate(header):
        table.add_column(name, justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    _print(table)
