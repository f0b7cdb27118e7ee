"""The `[watch]` and `[[notify]]` tables of a site file: who is told, of what, and how often.

They are read apart from the rest of the file, so that a mistake elsewhere in it can still be reported to someone.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field, ValidationError

from slopeplug.errors import SiteError
from slopeplug.site.keys import Keys, Names, described
from slopeplug.site.parsing.headings import station_key
from slopeplug.spelling import labelled
from slopeplug.warning.triggers.settings import Days, Level

VARIABLE = re.compile(r"\$\{(\w+)\}")
Address = Annotated[str, Field(min_length=1)]


class Watch(Keys):
    """The settings of `slopeplug watch`."""

    repeat: Days = Field(default="1h", validate_default=True)  # type: ignore[assignment]
    """The time between reminders."""
    retrain: Days = Field(default="7D", validate_default=True)  # type: ignore[assignment]
    """The time between trainings."""
    heartbeat: Address | None = None
    """An address that is told of each sound cycle."""


class Subscription(Keys):
    """One recipient of messages."""

    url: Address
    """An [Apprise address](watching.md#recipients). `${NAME}` is taken from the environment."""
    name: str = ""
    """What the log calls this recipient. By default the variable's name, or the service and a fingerprint."""
    level: Level = "yellow"
    """The least severity that they hear of."""
    sector: Names = []  # noqa: RUF012
    """One sector or a list; by default, all stations. Everyone hears of the site as a whole."""
    escalate_after: Days | None = None
    """They hear only of what has gone unacknowledged for this long. By default, they hear at once."""

    @property
    def recipient(self) -> str:
        """What the log calls this address: its name, its variable, or its service and a fingerprint."""
        if self.name or (variable := VARIABLE.fullmatch(self.url)):
            return self.name or variable[1]  # type: ignore[index]
        service = re.match(r"\w+(?=://)|", self.url)
        return f"{(service and service[0]) or 'address'}-{hashlib.sha256(self.url.encode()).hexdigest()[:4]}"


@dataclass(frozen=True)
class Plan:
    """A site file's arrangements for telling people. A table that is wrong is left out, and listed in `problems`."""

    site: str = ""
    """The site's label, as messages show it."""
    watch: Watch = field(default_factory=Watch)
    subscriptions: tuple[Subscription, ...] = ()
    sectors: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The stations of each sector, both by `station_key`."""
    problems: tuple[str, ...] = ()

    @property
    def addresses(self) -> dict[str, str]:
        """Each recipient's address, with its variables not yet filled in."""
        return {each.recipient: each.url for each in self.subscriptions}

    @property
    def unset(self) -> list[str]:
        """A sentence for each recipient whose address needs a variable that the environment lacks."""
        found = []
        for recipient, address in self.addresses.items():
            try:
                filled_in(address)
            except SiteError as error:
                found.append(f"{recipient} cannot be told. {error}")
        return found

    def covers(self, subscription: Subscription, station: str) -> bool:
        """Whether a subscription is for a station, or "" for the site. One whose sector is misspelt covers all."""
        sectors = [self.sectors.get(station_key(name)) for name in subscription.sector]
        return not (station and sectors) or any(
            members is None or station_key(station) in members for members in sectors
        )


def read_plan(keys: Mapping[str, Any]) -> Plan:
    """The plan in the keys of a site file."""
    problems, watch, subscriptions = [], Watch(), []
    try:
        watch = Watch.model_validate(keys.get("watch", {}))
    except ValidationError as error:
        problems.append(f"In [watch], {described(error.errors()[0])}")
    sectors = {
        station_key(name): frozenset(station_key(str(each)) for each in members)
        for name, members in (keys["sectors"].items() if isinstance(keys.get("sectors"), dict) else ())
        if isinstance(members, list)
    }
    tables, urls = keys.get("notify", []), dict[str, str]()
    for number, table in enumerate(tables if isinstance(tables, list) else [tables], start=1):
        where = f"In [[notify]] number {number},"
        try:
            each = Subscription.model_validate(table)
        except ValidationError as error:
            problems.append(f"{where} {described(error.errors()[0])}")
            continue
        if urls.setdefault(each.recipient, each.url) != each.url:
            problems.append(f"{where} the name {each.recipient!r} is already that of another address.")
            each = each.model_copy(update={"name": f"{each.recipient} ({number})"})
        problems += [f"{where} there is no sector {n!r}." for n in each.sector if station_key(n) not in sectors]
        subscriptions.append(each)
    return Plan(
        site=labelled(str(keys.get("name", "The site")), keys.get("simulated") is True),
        watch=watch,
        subscriptions=tuple(subscriptions),
        sectors=sectors,
        problems=tuple(problems),
    )


def without_secrets(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that a plan needs, with only those addresses that are wholly in the environment."""
    tables = keys.get("notify", [])
    safe = [
        table
        for table in (tables if isinstance(tables, list) else [tables])
        if isinstance(table, dict) and table.keys() <= Subscription.model_fields.keys()
        if VARIABLE.fullmatch(str(table.get("url")))
    ]
    return {name: keys[name] for name in ("name", "simulated", "sectors") if name in keys} | {"notify": safe}


def filled_in(address: str) -> str:
    """An address with each ${NAME} replaced from the environment."""
    if missing := [name for name in VARIABLE.findall(address) if not os.environ.get(name)]:
        raise SiteError(f"The environment variable {missing[0]} is not set.")
    return VARIABLE.sub(lambda found: os.environ[found[1]], address)
