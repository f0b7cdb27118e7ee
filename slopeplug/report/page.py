"""One self-contained HTML page: what every report shares.

A template extends "base.html", fills the blocks `title` and `content`, and shows a plotly figure with
`{{ chart | figure("What it shows") }}`. Given `site`, the page is marked if the data are simulated.
"""

from __future__ import annotations

import html
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import plotly.graph_objects as go
import plotly.io as pio
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from slopeplug.output import write_text

DEFAULT_FIGURE_HEIGHT_PX = 380


def write_page(path: Path, template_name: str, **context: Any) -> None:
    """Replace `path` atomically with a rendered page."""
    write_text(path, render_page(template_name, **context))


def render_page(template_name: str, **context: Any) -> str:
    """A template of slopeplug/report/templates, filled in."""
    return _templates().get_template(template_name).render(**context)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("slopeplug.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(figure=embed_figure, number=number)
    templates.globals["plotly_js"] = lambda: Markup(get_plotlyjs())
    return templates


def embed_figure(figure: go.Figure | dict[str, Any], description: str = "") -> Markup:
    """The figure as inert JSON, drawn when it scrolls into view or the page is printed.

    A plain {"data": ..., "layout": ...} dict skips plotly's slow validation. The page supplies the style.
    """
    spec = figure.to_dict() if isinstance(figure, go.Figure) else figure
    layout = {key: value for key, value in spec.get("layout", {}).items() if key != "template"}
    height_px = layout.pop("height", DEFAULT_FIGURE_HEIGHT_PX)
    # With no "<" in it, nothing in a label can close the script element.
    payload = pio.json.to_json_plotly({"data": spec["data"], "layout": layout}).replace("<", "\\u003c")
    return Markup(
        '<figure aria-label="{}"><script type="application/json">{}</script>'
        '<div class="plot" style="height: {}px"></div></figure>'
    ).format(description, Markup(payload), height_px)


def plot_label(text: object) -> str:
    """Users' text for a plotly name, title or tick, which would otherwise read tags and %{...} in it.

    >>> plot_label("<b>%{x}</b>")
    '&lt;b&gt;&#37;{x}&lt;/b&gt;'
    """
    return html.escape(str(text), quote=False).replace("%", "&#37;")


def number(value: float | None, spec: str = ".2f") -> str:
    """A formatted number, or a dash where there is none."""
    return "\N{EN DASH}" if value is None or pd.isna(value) else format(value, spec)
