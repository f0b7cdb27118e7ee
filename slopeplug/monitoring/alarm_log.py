"""The alarm log: what changed, who was told, and who acknowledged it. Levels are never read back from it."""

from __future__ import annotations

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from slopeplug.errors import SlopeplugError
from slopeplug.monitoring.concerns import CLEAR, LEVEL, SITE, Concern
from slopeplug.spelling import listed
from slopeplug.warning.levels.timeline import LEVELS

LOG_FORMAT = 1
LOG_NAME = "alarms.sqlite"
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY, time TEXT, station TEXT, kind TEXT, previous TEXT, state TEXT, why TEXT);
CREATE TABLE IF NOT EXISTS messages (
    id INTEGER PRIMARY KEY, time TEXT, recipient TEXT, severity TEXT, title TEXT, body TEXT,
    attempts INTEGER DEFAULT 0, error TEXT, delivered TEXT);
CREATE INDEX IF NOT EXISTS waiting ON messages (recipient, id) WHERE delivered IS NULL;
CREATE TABLE IF NOT EXISTS acknowledgements (
    id INTEGER PRIMARY KEY, time TEXT, station TEXT, kind TEXT, state TEXT, person TEXT, note TEXT);
CREATE TABLE IF NOT EXISTS standing (
    station TEXT, kind TEXT, state TEXT, severity TEXT, why TEXT, action TEXT, insistent INTEGER,
    previous TEXT, since TEXT, unanswered_since TEXT, person TEXT, note TEXT, PRIMARY KEY (station, kind));
CREATE TABLE IF NOT EXISTS told (
    recipient TEXT, station TEXT, kind TEXT, state TEXT, time TEXT, PRIMARY KEY (recipient, station, kind));
CREATE TABLE IF NOT EXISTS kept (name TEXT PRIMARY KEY, json TEXT);
PRAGMA user_version = {LOG_FORMAT};
COMMIT;
"""
ENTRIES = """
SELECT * FROM (
    SELECT time, 0 AS turn, id, 'change' AS entry, station, '' AS who,
        kind || ': ' || coalesce(previous || ' to ', '') || state AS what, why AS detail FROM changes
    UNION ALL SELECT time, 1, id, 'message', '', recipient,
        coalesce('delivered ' || delivered, 'not delivered after ' || attempts || ' tries. ' || coalesce(error, '')),
        title || char(10) || body FROM messages
    UNION ALL SELECT time, 2, id, 'acknowledgement', station, person, kind || ': ' || state, note FROM acknowledgements
) ORDER BY time, turn, id
"""
ENTRY_COLUMNS = ["time", "entry", "station", "who", "what", "detail"]


class Standing(NamedTuple):
    """A `Concern` as the log holds it, with when it began and who acknowledged it. Times are ISO 8601 in UTC."""

    station: str
    kind: str
    state: str
    severity: str
    why: str
    action: str
    insistent: bool
    previous: str | None
    since: str
    unanswered_since: str | None
    """Since when it has waited for an acknowledgement; None if it needs none."""
    person: str | None
    """Who acknowledged it."""
    note: str | None


class Message(NamedTuple):
    """One message to one recipient."""

    severity: str
    title: str
    body: str


class AlarmLog:
    """An SQLite file, or with no path a log in memory. Threads may share it, and other processes may open it."""

    def __init__(self, path: Path | None) -> None:
        self._lock = threading.RLock()
        self._db = sqlite3.connect(path or ":memory:", timeout=10, isolation_level=None, check_same_thread=False)
        try:
            [(version,)] = self._db.execute("PRAGMA user_version")
            if version > LOG_FORMAT:
                raise sqlite3.DatabaseError(f"it has format {version}, and this slopeplug reads format {LOG_FORMAT}")
            if not version:
                self._db.executescript(SCHEMA)
        except sqlite3.Error:
            self._db.close()
            raise

    @classmethod
    @contextmanager
    def existing(cls, folder: Path) -> Iterator[AlarmLog]:
        """The log that `slopeplug watch` keeps in a folder."""
        if not (path := folder / LOG_NAME).is_file():
            raise SlopeplugError(f"There is no alarm log in {folder}. Give the --out of `slopeplug watch`.")
        try:
            log = cls(path)
            try:
                yield log
            finally:
                log.close()
        except sqlite3.Error as error:
            raise SlopeplugError(f"The alarm log {path} cannot be used: {error}.") from error

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is written inside it is kept, or none."""
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def standing(self) -> dict[tuple[str, str], Standing]:
        """Each concern by (station, kind)."""
        return {row[:2]: Standing(*row) for row in self._rows("SELECT * FROM standing")}

    def update(self, concerns: Iterable[Concern], time: str) -> None:
        """Take in how these concerns now stand. A rise in severity needs a new acknowledgement."""
        standing = self.standing()
        for now in concerns:
            old = standing.get((now.station, now.kind))
            if not old and now.state == CLEAR:
                continue
            new = Standing(*now, None, time, None, None, None)
            if old and old.state == now.state:
                new = new._replace(previous=old.previous, since=old.since)
            else:
                new = new._replace(previous=old and old.state)
                change = (time, now.station, now.kind, new.previous, now.state, now.why)
                self._rows("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?)", *change)
            if now.insistent:
                worse = not (old and old.insistent) or LEVELS.index(now.severity) > LEVELS.index(old.severity)
                if old and old.person and not worse:
                    new = new._replace(person=old.person, note=old.note)
                else:
                    new = new._replace(unanswered_since=(old and old.unanswered_since) or time)
            self._rows(f"INSERT OR REPLACE INTO standing VALUES ({', '.join('?' * len(new))})", *new)

    def acknowledge(self, station: str, person: str, note: str, time: str) -> list[Standing]:
        """Acknowledge all that waits for it at a station, or at the `SITE`, and return that."""
        with self.transaction():
            waiting = [each for each in self.standing().values() if each.unanswered_since]
            own = [each for each in waiting if each.station == station]
            if not own:
                others = listed(dict.fromkeys(each.station or "site" for each in waiting))
                more = f"These wait for one: {others}." if waiting else "Nor does any other."
                raise SlopeplugError(f"No alarm of {station or 'the site'} waits for an acknowledgement. {more}")
            for each in own:
                entry = (time, station, each.kind, each.state, person, note)
                self._rows("INSERT INTO acknowledgements VALUES (NULL, ?, ?, ?, ?, ?, ?)", *entry)
            answer = "UPDATE standing SET unanswered_since = NULL, person = ?, note = ?"
            self._rows(f"{answer} WHERE station = ? AND unanswered_since IS NOT NULL", person, note, station)
        return own

    def levels(self) -> dict[str, Standing]:
        """Each station's level, with its past."""
        return {station: each for (station, kind), each in self.standing().items() if kind == LEVEL and station != SITE}

    def told(self, recipient: str) -> dict[tuple[str, str], tuple[str, str]]:
        """The state that a recipient was last told of each concern that they follow, and when."""
        rows = self._rows("SELECT station, kind, state, time FROM told WHERE recipient = ?", recipient)
        return {row[:2]: row[2:] for row in rows}

    def post(self, recipient: str, message: Message, time: str, told: Mapping[tuple[str, str], str | None]) -> None:
        """Record a message that is yet to be sent, and the states that it tells; None for one no longer followed."""
        self._rows("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, 0, NULL, NULL)", time, recipient, *message)
        for key, state in told.items():
            self._rows("DELETE FROM told WHERE recipient = ? AND station = ? AND kind = ?", recipient, *key)
            if state:
                self._rows("INSERT INTO told VALUES (?, ?, ?, ?, ?)", recipient, *key, state, time)

    def next_waiting(self, recipient: str) -> tuple[int, Message] | None:
        """A recipient's oldest message that is not yet delivered, with its number."""
        query = "SELECT id, severity, title, body FROM messages WHERE recipient = ? AND delivered IS NULL ORDER BY id"
        return next(((row[0], Message(*row[1:])) for row in self._rows(f"{query} LIMIT 1", recipient)), None)

    def undelivered(self) -> dict[str, str]:
        """Each recipient who has a message waiting, with why the last try failed."""
        query = "SELECT recipient, coalesce(error, 'No answer yet.'), min(id) FROM messages WHERE delivered IS NULL"
        return {row[0]: row[1] for row in self._rows(f"{query} GROUP BY recipient")}

    def tried(self, number: int, error: str | None, time: str) -> None:
        """Record one try to deliver a message."""
        query = "UPDATE messages SET attempts = attempts + 1, error = ?, delivered = ? WHERE id = ?"
        self._rows(query, error, None if error else time, number)

    def keep(self, name: str, value: Any) -> None:
        """Keep a small value for a later run."""
        self._rows("INSERT OR REPLACE INTO kept VALUES (?, ?)", name, json.dumps(value, default=str))

    def kept(self, name: str) -> Any:
        """What `keep` was last given under this name, or None."""
        return next((json.loads(row[0]) for row in self._rows("SELECT json FROM kept WHERE name = ?", name)), None)

    def entries(self) -> list[tuple[str, ...]]:
        """Every change, message and acknowledgement in order of time, with the `ENTRY_COLUMNS`."""
        return [(row[0], *row[3:]) for row in self._rows(ENTRIES)]

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()
