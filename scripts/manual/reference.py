"""Write the generated files of docs/: the commands, the site keys, and the researcher's tutorial as a notebook."""

from __future__ import annotations

import inspect
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import griffe
import nbformat
import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from slopeplug.cli.app import app
from slopeplug.monitoring.plan import Subscription, Watch
from slopeplug.site import settings, sources
from slopeplug.spelling import listed
from slopeplug.warning.triggers.settings import Condition, Rule, WarningSettings

DOCS = Path(__file__).parents[2] / "docs"
TUTORIAL = DOCS / "first-comparison.md"
NOTICE = "<!-- Written by `make docs` from the source. Edit that, and not this page. -->"
TABLES: dict[str, list[type[BaseModel]]] = {
    "The top of the file": [settings.Settings],
    "Any source": [sources.Source],
    "`[[displacement]]`": [sources.DisplacementSource],
    "`[[covariates]]`": [sources.CovariateSource],
    "`[[covariate_forecasts]]`": [sources.ForecastSource],
    "`elapsed`": [sources.Elapsed],
    "`[[events]]`": [settings.LoggedEvent],
    "`[warnings]`": [WarningSettings],
    "`[[warnings.rules]]`": [Rule, Condition],
    "`[map]`": [settings.MapImage],
    "`[watch]`": [Watch],
    "`[[notify]]`": [Subscription],
}
"""Each heading, and the models whose own keys stand under it."""


def pages() -> dict[Path, str]:
    """Each generated page's text."""
    made = {"commands.md": commands(), "site-keys.md": site_keys()}
    texts = {DOCS / name: "\n".join([NOTICE, "", *lines]) + "\n" for name, lines in made.items()}
    return texts | {TUTORIAL.with_suffix(".ipynb"): notebook(TUTORIAL.read_text(encoding="utf-8"))}


def notebook(page: str) -> str:
    """A page as a Jupyter notebook. Its pictures and tables are left out, since the cells make them."""
    page = re.sub(r"(?m)^(!\[|\|).*\n", "", page)
    parts = [part.strip() for part in re.split(r"(?ms)^```python\n(.*?)^```$", page)]
    kinds = nbformat.v4.new_markdown_cell, nbformat.v4.new_code_cell
    cells = [kinds[at % 2](part, id=f"cell-{at}") for at, part in enumerate(parts) if part]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})) + "\n"


def commands() -> Iterator[str]:
    yield "# Commands\n\n`slopeplug COMMAND --help` prints the same, and `slopeplug --version` the version."
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        usage = " ".join(one.metavar or one.name.upper() for one in arguments)
        yield f"\n## slopeplug {name}\n\n```text\nslopeplug {name} {usage} [OPTIONS]\n```\n".replace("  ", " ")
        yield inspect.cleandoc(command.help)
        yield "\n| Argument or option | Default | Meaning |\n|---|---|---|"
        for one in command.params:
            shown = getattr(one, "show_default", None)
            default = "required" if one.required else shown if isinstance(shown, str) else _option_default(one.default)
            label = (one.metavar or one.name.upper()) if one in arguments else f"{one.opts[0]} {one.metavar or ''}"
            yield _row(f"`{label.strip()}`", default, one.help or "")


def site_keys() -> Iterator[str]:
    yield "# Site keys\n\nEvery key of a [site file](site-file.md). An unknown key is an error."
    for heading, models in TABLES.items():
        inherited = [other for other, (base, *_) in TABLES.items() if base in models[0].__mro__[1:]]
        more = f" It also takes the keys of {listed(inherited).lower()}." * bool(inherited)
        yield f"\n## {heading}\n\n{inspect.getdoc(models[0])}{more}"
        yield "\n| Key | Default | Meaning |\n|---|---|---|"
        for model in models:
            source = _source(model)
            for name, field in model.model_fields.items():
                if name in source.members:
                    if not (docstring := source[name].docstring):
                        raise SystemExit(f"The key {model.__name__}.{name} needs a docstring.")
                    meaning = " ".join(docstring.value.split()) + _choices(_literals(field.annotation))
                    yield _row(f"`{field.alias or name}`", _key_default(field), meaning)


def _source(model: type) -> Any:
    """A class as it is written, with the docstrings of its fields."""
    path = Path(inspect.getfile(model))
    return griffe.visit(path.stem, path, path.read_text(encoding="utf-8"))[model.__name__]


def _literals(annotation: Any) -> list[str]:
    """The values of a `Literal`, or of an optional one."""
    kinds = [annotation, *get_args(annotation)] if get_origin(annotation) is not dict else []
    return [value for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]


def _choices(values: Any) -> str:
    return f" One of {', '.join(f'`{value}`' for value in values)}." if values else ""


def _key_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    unset = default in (None, "", (), [], {}) or (isinstance(default, float) and not math.isfinite(default))
    return "" if unset or isinstance(default, BaseModel) else f"`{json.dumps(default)}`"


def _option_default(default: Any) -> str:
    return "" if default is None or default is False or default == "" else f"`{default}`"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.strip().replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
