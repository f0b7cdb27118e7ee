"""`slopeplug plugins`."""

from typing import Annotated

import typer

from slopeplug.cli.terminal import complain, say, show_table
from slopeplug.errors import PluginError
from slopeplug.plugin.registry import KINDS, Entry, Registry


def plugins(
    names: Annotated[list[str] | None, typer.Argument(help="Only these models, transforms or readers.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Run the conformance checks on them.")] = False,
) -> None:
    """List the installed models, window transforms and readers, and where each comes from."""
    registry = Registry.installed()
    wanted = {name.casefold() for name in names or ()}
    entries = [one for kind in KINDS for one in registry.entries(kind) if not wanted or one.name.casefold() in wanted]
    for problem in registry.problems:
        complain(str(problem))
    if unknown := wanted - {entry.name.casefold() for entry in entries}:
        raise PluginError(f"Nothing installed is named {', '.join(sorted(unknown))}.")
    if check:
        if not all([_conforms(entry, named=bool(wanted)) for entry in entries]) or registry.problems:  # noqa: C419
            raise typer.Exit(1)
        return
    for kind in KINDS:
        if rows := [(entry.name, entry.plugin, entry.summary) for entry in entries if entry.kind == kind]:
            show_table(f"{kind.title()}s", ["name", "plugin", "what"], rows, text_columns=3)
            say("")


def _conforms(entry: Entry, *, named: bool) -> bool:
    from slopeplug.testing import suite

    if entry.optional and not named:
        say(f"{entry.kind} {entry.name}: checked only when named")
        return True
    passed, failures = suite.outcomes(getattr(suite, f"{entry.kind}_checks")(entry.name))
    say(f"{entry.kind} {entry.name}: {passed} passed, {len(failures)} failed")
    for failure in failures:
        complain(f"  {failure}")
    return not failures
