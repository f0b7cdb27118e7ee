"""The `slopeplug` command. Command modules import what is slow only when they run."""

import gc
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from slopeplug.cli import (
    alarms,
    check,
    compare,
    demo,
    forecast,
    init,
    plugins,
    replay,
    search,
    thresholds,
    train,
    transfer,
    watch,
)
from slopeplug.cli.terminal import complain, say
from slopeplug.errors import SlopeplugError


class Commands(TyperGroup):
    """The group of all commands, which turns users' errors into messages."""

    def invoke(self, ctx: Any) -> Any:
        """What the user can put right ends in a message and exit code 1, not a traceback."""
        try:
            return super().invoke(ctx)
        except (SlopeplugError, OSError) as error:
            complain(f"Error: {error}")
            raise typer.Exit(1) from error


app = typer.Typer(cls=Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"slopeplug {version('slopeplug')}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version, and exit.")] = False,
) -> None:
    """Forecast slope displacement from GNSS and weather."""
    gc.set_threshold(100_000)  # imports make many objects and no garbage


app.command()(init.init)
app.command()(check.check)
app.command()(forecast.forecast)
app.command()(watch.watch)
app.command()(alarms.ack)
app.command()(alarms.log)
app.command()(replay.replay)
app.command()(thresholds.thresholds)
app.command()(compare.compare)
app.command()(search.search)
app.command()(transfer.transfer)
app.command()(demo.demo)
app.command()(train.train)
app.command()(plugins.plugins)
