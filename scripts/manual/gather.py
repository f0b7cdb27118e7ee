"""Gather the manual's pages in build/pages: docs/, the README, the changelog, the examples and the Python API."""

from __future__ import annotations

import ast
import re
import shutil
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ROOT / "build" / "pages"
FROM_ROOT = {"index.md": "README.md", "changelog.md": "CHANGELOG.md", "licence.md": "LICENSE"}
PACKAGES = [
    "slopeplug",
    *(f"slopeplug.{path.parent.name}" for path in sorted(ROOT.glob("slopeplug/*/__init__.pyi"))),
    "slopeplug.plugin",
    "slopeplug.testing",
    *sorted(path.name for path in (ROOT / "plugins").glob("slopeplug_*")),
]
"""Those whose `__all__` is public."""


def gather() -> None:
    shutil.rmtree(PAGES, ignore_errors=True)
    shutil.copytree(ROOT / "docs", PAGES)
    (PAGES / "api").mkdir()
    sources = {path.name: path for path in PAGES.glob("*.md")} | {name: ROOT / one for name, one in FROM_ROOT.items()}
    pages = {name: _relinked(path.read_text(encoding="utf-8")) for name, path in sources.items()}
    for name, text in (pages | {"examples.md": _examples()} | _api()).items():
        (PAGES / name).write_text(text, encoding="utf-8")


def _relinked(markdown: str) -> str:
    """Links that lead out of docs/ in the repository lead to the added pages here."""
    markdown = re.sub(r"\]\((?:\.\./)?examples/?([\w-]*)[^)]*\)", r"](examples.md#\1)", markdown).replace("#)", ")")
    for name, source in FROM_ROOT.items():
        markdown = re.sub(rf"\]\((\.\./)?{source}", f"]({name}", markdown)
    return markdown.replace("](docs/", "](")


def _examples() -> str:
    lines = ["# Examples\n\nThese files are in the repository's folder `examples`."]
    for entry in sorted((ROOT / "examples").iterdir()):
        if shown := [path for path in (entry, *sorted(entry.rglob("*"))) if path.suffix in (".py", ".toml")]:
            lines.append(f"## `{entry.stem}`")
        for path in shown:
            title, text = path.relative_to(ROOT).as_posix(), path.read_text(encoding="utf-8")
            lines.append(f'```{path.suffix[1:]} title="{title}"\n{text}```')
    return "\n\n".join(lines)


def _api() -> dict[str, str]:
    """A page a package. A name that several export is described on the page of the first."""
    pages, described = {"api.md": "# Python API\n\n| Package | Holds |\n|---|---|\n"}, set()
    for package in PACKAGES:
        lines = [f"# `{package}`", import_module(package).__doc__ or ""]
        pages["api.md"] += f"| [`{package}`](api/{package}.md) | {lines[1].splitlines()[0]} |\n"
        for name, module in sorted(exports(package).items(), key=lambda item: item[0].lower()):
            lines += [f"::: {module}.{name}"] * ((module, name) not in described)
            described.add((module, name))
        pages[f"api/{package}.md"] = "\n\n".join(lines)
    return pages


def exports(package: str) -> dict[str, str]:
    """Each public name of a package, and the module that defines it. Nothing heavy is imported."""
    loaded = import_module(package)
    source = Path(str(loaded.__file__))
    tree = ast.parse((source.with_suffix(".pyi") if source.with_suffix(".pyi").exists() else source).read_bytes())
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom)]
    homes = {one.name: f"{package}." * node.level + str(node.module) for node in imports for one in node.names}
    return {name: homes.get(name, package) for name in loaded.__all__}


if __name__ == "__main__":
    gather()
