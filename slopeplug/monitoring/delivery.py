"""Sending recorded messages through Apprise, each recipient's in order and on a thread of their own."""

from __future__ import annotations

import logging
import re
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from slopeplug.errors import SlopeplugError
from slopeplug.monitoring.alarm_log import AlarmLog, Message
from slopeplug.monitoring.plan import filled_in
from slopeplug.site.as_of import current_time
from slopeplug.spelling import iso_utc

TYPES = {"red": NotifyType.FAILURE, "orange": NotifyType.WARNING, "yellow": NotifyType.WARNING}

_sending = threading.local()


def _conceal(record: logging.LogRecord) -> bool:
    """Take every word of the address that this thread is sending to out of one of Apprise's log records."""
    url, text = getattr(_sending, "url", ""), record.getMessage()
    words = {word for each in (url, unquote(url)) for word in re.findall(r"[^\W_]{3,}", each.split("://", 1)[-1])}
    for word in sorted(words, key=len, reverse=True):
        text = re.sub(re.escape(word), "*", text, flags=re.IGNORECASE)
    record.msg, record.args, record.exc_info = text, None, None
    return True


logging.getLogger("apprise").addFilter(_conceal)


def send(address: str, message: Message) -> str | None:
    """Send one message as plain text. Returns None, or why it was not delivered, with no part of the address."""
    try:
        url = _sending.url = filled_in(address)
    except SlopeplugError as error:
        return str(error)
    try:
        asset = AppriseAsset(app_id="slopeplug", app_desc="slopeplug", async_mode=False, interpret_emojis=False)
        if not (service := Apprise.instantiate(url, asset=asset)):
            return "This is no address that Apprise knows, or a part of it is missing."
        kind = TYPES.get(message.severity, NotifyType.INFO)
        result = Apprise(service, asset=asset).notify(message.body, message.title, kind, NotifyFormat.TEXT)
        if result:
            return None
        said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
    except Exception as error:
        said = type(error).__name__
    return f"It was not accepted. {said}".strip()[:300]


class Couriers:
    """The threads that send messages, one for each recipient. One that hangs holds up no other."""

    def __init__(self) -> None:
        self._threads: dict[object, threading.Thread] = {}

    def start(self, key: object, work: Callable[[], object]) -> None:
        """Start the work, unless that of the same key is still under way."""
        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        if key not in self._threads:
            self._threads[key] = threading.Thread(target=work, daemon=True)
            self._threads[key].start()

    def wait(self, seconds: float) -> None:
        """Wait for all of them, for at most this long."""
        end = time.monotonic() + seconds
        for thread in self._threads.values():
            thread.join(max(end - time.monotonic(), 0))


def deliver(log: AlarmLog, recipient: str, address: str) -> None:
    """Send a recipient's waiting messages, oldest first, until one fails. Each is marked before the next is sent."""
    with suppress(sqlite3.Error):  # the next cycle reports a log that cannot be written
        while waiting := log.next_waiting(recipient):
            error = send(address, waiting[1])
            log.tried(waiting[0], error, iso_utc(current_time()))
            if error:
                return
