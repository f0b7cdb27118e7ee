"""A short account of an object, as a line of text and as HTML. Its size never grows with the object's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from html import escape
from typing import Any, ClassVar, NamedTuple

import pandas as pd

MOST_ROWS, MOST_NOTES = 12, 5
MOST_CHARACTERS = 240


class View(NamedTuple):
    """What a notebook shows of an object."""

    line: str
    """All that the repr says."""
    table: Callable[[], pd.DataFrame]
    """Makes the rows for the HTML view, which shows the first few."""
    notes: Callable[[], Sequence[str]] = tuple
    rows: int | None = None
    """How many rows there are in all, if `table` leaves out those that would not be shown."""


class Viewable:
    """Gives a class a short repr and an HTML view, both from the function that it sets as `_view`."""

    _view: ClassVar[Callable[[Any], View]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]  # `dataclass` spares only a class's own repr

    def __repr__(self) -> str:
        return f"<{clipped(self._view().line, 2 * MOST_CHARACTERS)}>"

    def _repr_html_(self) -> str:
        view = self._view()
        table, notes = view.table(), view.notes()
        rows = [f"<tr>{_cells('td', row)}</tr>" for row in table.head(MOST_ROWS).itertuples(index=False)]
        more = {"rows": (view.rows or len(table)) - len(rows), "notes": len(notes) - MOST_NOTES}
        remarks = [*notes[:MOST_NOTES], *(f"More {what}, not shown: {n:,}." for what, n in more.items() if n > 0)]
        return (
            # Jupyter would typeset users' text between two dollar signs, but for these classes.
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(clipped(view.line, 2 * MOST_CHARACTERS))}</strong></p>"
            + f"<table><thead><tr>{_cells('th', table.columns)}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
            * bool(rows)
            + "".join(f"<p><small>{escape(clipped(remark, 2 * MOST_CHARACTERS))}</small></p>" for remark in remarks)
            + "</div>"
        )


def clipped(text: object, most: int = MOST_CHARACTERS) -> str:
    """Text on one line, of at most this many characters.

    >>> clipped("North\\nwall of the pit", 12)
    'North wall …'
    """
    line = "".join(one if one.isprintable() else " " for one in str(text)[: most + 1])
    return line if len(line) <= most else line[: most - 1] + "…"


def _cells(tag: str, values: Any) -> str:
    def shown(value: Any) -> str:
        if pd.isna(value):
            return "\N{EN DASH}"
        return f"{value:,.3f}" if isinstance(value, float) else escape(clipped(value))

    return "".join(f"<{tag}>{shown(value)}</{tag}>" for value in values)
