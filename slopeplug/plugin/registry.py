"""What the installed plugins offer, by kind and name."""

from __future__ import annotations

import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal, get_args

import pluggy

from slopeplug.errors import PluginError
from slopeplug.plugin import hooks

Kind = Literal["model", "transform", "reader"]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class Entry:
    """One model, transform or reader, not yet imported."""

    kind: Kind
    """"model", "transform" or "reader"."""
    name: str
    """What users call it."""
    target: str | Callable[..., Any]
    """What builds it, or its name as "module:attribute"."""
    summary: str
    """One line for `slopeplug plugins`."""
    settings: Mapping[str, Any]
    """Its default settings."""
    plugin: str
    """The entry point and the package that offered it."""
    optional: bool
    """Whether it needs an extra package or a download."""

    def load(self) -> Callable[..., Any]:
        """Import the class or function behind the name."""
        try:
            return pkgutil.resolve_name(self.target) if isinstance(self.target, str) else self.target
        except (Exception, SystemExit) as error:
            raise PluginError(
                f"The {self.kind} '{self.name}' of plugin {self.plugin} cannot be imported: {error!r}"
            ) from error

    def create(self, **settings: Any) -> Any:
        """Build it.

        Parameters
        ----------
        **settings
            These override the settings that it was registered with.
        """
        return self.load()(**{**self.settings, **settings})


@dataclass(frozen=True)
class Problem:
    """Why a plugin, or one name that it offered, was left out."""

    plugin: str
    """The entry point and its package."""
    reason: str
    """What went wrong."""

    def __str__(self) -> str:
        return f"Plugin {self.plugin}: {self.reason}"


class Registry:
    """Entries by kind and name. A plugin that fails is left out whole and listed in `problems`."""

    def __init__(self) -> None:
        self._entries: dict[tuple[Kind, str], Entry] = {}
        self.problems: list[Problem] = []

    @classmethod
    def installed(cls) -> Registry:
        """Ask every installed plugin. Built-ins go first, so that no other package can take their names."""
        registry = cls()
        for source, point in sorted(
            _entry_points(installation()), key=lambda pair: (not pair[0].startswith("slopeplug "), pair)
        ):
            registry.add(f"{point.name} ({source})", point.load)
        return registry

    def add(self, plugin: str, load: Callable[[], object]) -> None:
        """Take what a plugin offers.

        Parameters
        ----------
        plugin
            Its name in messages.
        load
            Returns the module or object that has the hooks.
        """
        try:
            offered = _offers(plugin, load())
        except (Exception, SystemExit) as error:
            self.problems.append(Problem(plugin, f"failed to load: {error!r}"))
            return
        for entry in offered:
            holder = self._entries.setdefault((entry.kind, entry.name.casefold()), entry)
            if holder is not entry:
                reason = f"the {entry.kind} name '{entry.name}' is refused, as {holder.plugin} already has it"
                self.problems.append(Problem(plugin, reason))

    def entries(self, kind: Kind) -> list[Entry]:
        """All that is offered of one kind.

        Parameters
        ----------
        kind
            "model", "transform" or "reader".
        """
        return [entry for entry in self._entries.values() if entry.kind == kind]

    def find(self, kind: Kind, name: str) -> Entry:
        """One entry. `PluginError` lists the names if there is none.

        Parameters
        ----------
        kind
            "model", "transform" or "reader".
        name
            In any letter case.
        """
        if entry := self._entries.get((kind, name.casefold())):
            return entry
        known = ", ".join(sorted(entry.name for entry in self.entries(kind)))
        problems = "".join(f"\n{problem}" for problem in self.problems)
        raise PluginError(f"No {kind} is named '{name}'. Installed: {known}.{problems}")


def installation() -> tuple[object, ...]:
    """A value that changes when a package is installed or removed: the folders on the path, and their times."""
    folders = [Path(entry).absolute() for entry in sys.path]
    return tuple((folder, folder.stat().st_mtime_ns) for folder in folders if os.access(folder, os.R_OK))


@lru_cache(maxsize=1)
def _entry_points(installation: tuple[object, ...]) -> list[tuple[str, EntryPoint]]:
    """The installed plugins' entry points, cached until the installation changes.

    Reading every package's metadata takes longer than building a model.
    """
    return [(_distribution(point), point) for point in entry_points(group="slopeplug")]


def _distribution(point: EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.module


def _offers(plugin: str, module: object) -> list[Entry]:
    manager = pluggy.PluginManager("slopeplug")
    manager.add_hookspecs(hooks)
    manager.register(module)
    manager.check_pending()
    offered: list[Entry] = []

    def collector(kind: Kind) -> hooks.Register:
        def register(name: str, target: Any, summary: str = "", *, optional: bool = False, **settings: Any) -> None:
            offered.append(Entry(kind, str(name), target, summary, settings, plugin, optional))

        return register

    for kind in KINDS:
        getattr(manager.hook, f"register_{kind}s")(register=collector(kind))
    return offered
