"""`slopeplug plugins`."""

from slopeplug.cli.terminal import complain, show_table
from slopeplug.plugin.registry import KINDS, Registry


def plugins() -> None:
    """List the installed models, window transforms and readers, and where each comes from."""
    registry = Registry.installed()
    for kind in KINDS:
        rows = [(entry.name, entry.plugin, entry.summary) for entry in registry.entries(kind)]
        show_table(f"\n{kind.title()}s", ["name", "plugin", "what"], rows, text_columns=3)
    for problem in registry.problems:
        complain(str(problem))
