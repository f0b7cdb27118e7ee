"""What the commands share: common arguments, and printing that never reads users' text as markup."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

SiteFile = Annotated[Path, typer.Argument(metavar="SITE", help="The site file.", show_default=False)]
OutFolder = Annotated[Path, typer.Option("--out", help="The folder to write to.")]
DEFAULT_OUT = Path("slopeplug-out")
MOST_STATIONS_SHOWN = 100


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Carry on when the pipe is closed, where Rich would exit."""
        raise BrokenPipeError


def console(*, stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    _print(message, soft_wrap=True)


def complain(message: str) -> None:
    _print(message, stderr=True, style="red", soft_wrap=True)


def _print(content: str | Table, *, stderr: bool = False, **style: Any) -> None:
    """Print to the terminal, and never raise.

    A closed pipe, a full log or a narrow encoding costs only the words: the command goes on to its exit code.
    """
    stream = sys.stderr if stderr else sys.stdout
    try:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        console(stderr=stderr).print(content, **style)
    except OSError:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    """Yield a function that shows the blocks done out of all: as a bar on a terminal, and in a log at each quarter."""
    from rich.progress import Progress, TaskID

    bar = Progress(console=console(stderr=True), transient=True)
    rows: dict[str, TaskID] = {}

    def advance(done: int, total: int, label: str) -> None:
        if bar.console.is_terminal:
            bar.start()
            rows[label] = rows[label] if label in rows else bar.add_task(label)
            bar.update(rows[label], completed=done, total=total)
        elif 4 * done // total > 4 * (done - 1) // total:
            _print(f"{label.capitalize()}: {done} of {total} blocks.", stderr=True)

    try:
        yield advance
    finally:
        if rows:
            bar.stop()


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    """Print a table whose first `text_columns` are left-aligned and whose others are numbers."""
    table = Table(title=title, title_justify="left", box=None, pad_edge=False)
    for position, name in enumerate(header):
        table.add_column(name, justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    _print(table)
