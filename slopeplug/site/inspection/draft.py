"""Drafting a commented site file. What the files do not tell is left as a question, never guessed."""

from __future__ import annotations

import glob
import json
import os
import re
import statistics
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from slopeplug.errors import SiteError
from slopeplug.site import limits
from slopeplug.site.inspection.survey import Entry, survey
from slopeplug.site.keys import described
from slopeplug.site.parsing.clock import zone_name
from slopeplug.site.parsing.files import Formats
from slopeplug.site.parsing.headings import split_unit, tidy
from slopeplug.site.sources import DisplacementSource
from slopeplug.spelling import listed

DAY_S = 86400
# step: its length in seconds, lookback, horizon
STEPS = {
    **{f"{count}s": (count, 600, 60) for count in (1, 2, 5, 10, 15, 30)},
    **{f"{count}min": (60 * count, 240, 48) for count in (1, 2, 5, 10, 15, 20, 30)},
    **{f"{count}h": (3600 * count, 96, 24) for count in (1, 2, 3, 4, 6, 8, 12)},
    **{f"{count}D": (86400 * count, 56, 14) for count in (1, 2, 3)},
    **{f"{count}D": (86400 * count, 26, 4) for count in (6, 7, 12, 14)},
    **{f"{count}month": (2_629_800 * count, 12, 3) for count in (1, 2, 3, 6, 12)},
}
EVENT_EXAMPLE = """\
# An antenna swap is an "offset", a moved station a "relocation", and a bad spell an "ignore" with an end.
# [[events]]
# kind = "offset"
# station = {station}
# time = "2024-03-31 14:00"
"""


@dataclass(frozen=True)
class Draft:
    """A drafted site file, and what `init` prints about it."""

    text: str
    found: list[str]
    """What each file was taken to hold."""
    questions: list[str]
    """What could not be told."""


def draft_site(files: Sequence[Path], folder: Path, *, timezone: str | None = None, **known: Any) -> Draft:
    """Draft the site file that would lie in `folder`. `known` may give unit, date_order, encoding and area."""
    given = {key: value for key, value in known.items() if value}
    try:
        DisplacementSource.model_validate({"file": "any", **given})
    except ValidationError as error:
        raise SiteError(described(error.errors()[0])) from None
    paths = list(dict.fromkeys(_expanded(files)))
    limits.check_files(paths)
    formats = Formats()
    entries = [entry for path in paths for entry in survey(path, formats, given)]
    entries = _one_version(entries)
    moving = [entry for entry in entries if entry.table == "displacement"]
    stations = list(dict.fromkeys(station for entry in moving for station in entry.stations))
    asked = [_asked(entry, question) for entry in entries for question, _ in entry.questions]
    if not any(entry.table for entry in entries):
        raise SiteError("\n".join(["None of these files could be read as a table of readings.", *asked]))

    lines = ["# Drafted by `slopeplug init`. Answer each QUESTION, then run `slopeplug check` on this file."]
    lines += [_key("name", tidy(paths[0].resolve().parent.name) or "My slope"), *_grid(moving, asked)]
    unzoned = sorted({entry.path.name for entry in entries if entry.needs_zone})
    if unzoned and not timezone:
        asked.append(f"The times in {listed(unzoned)} name no zone, and are read as UTC. Is that so?")
        lines += _comment(f'QUESTION: {asked[-1]} If not, name one such as "Australia/Perth" or "UTC+08:00".')
    lines.append(f"{_key('timezone', zone_name(timezone or 'UTC'))}  # a source may have its own")
    lines += ['# start = "2024-01-01"', '# end = "2024-12-31"']
    if len(stations) > 1 and not any(entry.points for entry in moving):
        lines.append(
            f"# {_key('reference', stations[-1])}  # a stable station, or a list of them, to correct the others by"
        )
    if places := next((entry for entry in entries if entry.table == "stations"), None):
        keys = {"file": _relative(places.path, folder), **places.keys}
        lines.append(_key("stations", keys if places.keys else keys["file"]))
    if not moving:
        asked.append("No file seems to hold displacement. Which does, and in which column?")
        example = ["[[displacement]]", 'file = "..."', 'unit = "mm"', 'stations = { NAME = "HEADING" }']
        lines += ["", f"# QUESTION: {asked[-1]}", *(f"# {line}" for line in example)]
    for table in ("displacement", "covariates"):
        for entry, name in _grouped([entry for entry in entries if entry.table == table], folder):
            lines += ["", *_source(entry, name)]
    for entry in entries:
        if not entry.table:
            lines += ["", *_comment(f"Left out: {entry.questions[0][0]}")]
    lines += ["", EVENT_EXAMPLE.format(station=_value(stations[0] if stations else "NAME"))]
    return Draft("\n".join(lines), list(map(_found, entries)), [*dict.fromkeys(asked), *formats.problems])


def _one_version(entries: list[Entry]) -> list[Entry]:
    """Of tables with the same first point and epochs, the one with the longest name: each correction adds to it."""
    chosen: dict[tuple, Path] = {}
    for entry in sorted((entry for entry in entries if entry.epochs), key=lambda entry: len(entry.path.name)):
        chosen[entry.path.suffix, *entry.stations, entry.epochs] = entry.path
    for at, entry in enumerate(entries):
        if entry.epochs and (path := chosen[entry.path.suffix, *entry.stations, entry.epochs]) != entry.path:
            question = f"{entry.path.name} seems to be another version of {path.name}. Which should be read?"
            entries[at] = Entry("", entry.path, questions=[(question, "")])
    return entries


def _expanded(files: Sequence[Path]) -> Iterator[Path]:
    for path in files:
        if path.is_dir():
            inside = sorted(each for each in path.iterdir() if each.is_file() and each.name[0] not in ".~")
        else:
            inside = [path] if path.is_file() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
        if not inside:
            raise SiteError(f"There is no file {'in ' * path.is_dir()}{path}.")
        yield from (each for each in inside if each.suffix != ".toml" and each.is_file())


def _grid(moving: list[Entry], asked: list[str]) -> list[str]:
    """The lines for step, lookback and horizon. `asked` gains a question if the files do not tell the step."""
    paced = [(e.interval.total_seconds(), e.span.total_seconds()) for e in moving if e.interval and e.span]
    if not paced:
        asked.append("How often is there a reading? The step is set to one day.")
        return [f"# QUESTION: {asked[-1]}", 'step = "1D"', "lookback = 56", "horizon = 14"]
    interval_s, span_s = statistics.median_low(pair[0] for pair in paced), max(pair[1] for pair in paced)
    step = min(STEPS, key=lambda name: abs(np.log(STEPS[name][0] / interval_s)))
    length_s, lookback, horizon = STEPS[step]
    fit = "the nearest to the time between readings"
    if any(entry.points for entry in moving) and (revisit_s := min(pair[0] for pair in paced)) % DAY_S == 0:
        length_s, step, fit = int(revisit_s), f"{revisit_s // DAY_S:.0f}D", "the shorter time between epochs"
    rows = int(span_s / length_s) + 1
    return [
        f"{_key('step', step)}  # the grid; this is {fit}",
        f"lookback = {min(lookback, max(2, rows // 6))}  # steps that a model sees",
        f"horizon = {min(horizon, max(1, rows // 24))}  # steps that it forecasts",
    ]


def _grouped(entries: list[Entry], folder: Path) -> Iterator[tuple[Entry, str]]:
    """One source a file; or one pattern, where three or more like files are all that it matches."""
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        keys = {key: value for key, value in entry.keys.items() if (key, value) != ("station", entry.path.stem)}
        answers = [answer or question for question, answer in entry.questions]
        groups[repr((entry.path.parent, entry.path.suffix, keys, answers))].append(entry)
    for group in groups.values():
        first = group[0]
        everything = set(first.path.parent.glob(f"*{first.path.suffix}"))
        parent = _relative(first.path.parent, folder)
        if len(group) > 2 and everything == {entry.path for entry in group} and not glob.has_magic(parent):
            stem = "{station}" if first.keys.pop("station", None) else "*"
            yield first, f"{parent}/{stem}{first.path.suffix}".removeprefix("./")
        else:
            yield from ((entry, _relative(entry.path, folder)) for entry in group)


def _source(entry: Entry, name: str) -> Iterator[str]:
    for remark in entry.remarks:
        yield from _comment(remark[0].upper() + remark[1:])
    yield f"[[{entry.table}]]"
    yield _key("file", name)
    yield from (_key(key, value) for key, value in entry.keys.items() if key != "stations")
    yield from (f"# {hint}" for hint in entry.hints)
    for question, answer in entry.questions:
        yield from _comment(f"QUESTION: {question}" + " Correct the next line, and remove its #." * bool(answer))
        yield from [f"# {answer}"] * bool(answer)
    if "stations" in entry.keys:
        yield '# resets = "10-01"  # if the instruments are zeroed on this day each year'
        yield f"\n[{entry.table}.stations]"
        yield from (_key(station, heading) for station, heading in entry.keys["stations"].items())
        yield from (f"# {_key(split_unit(heading)[0], heading)}" for heading in entry.doubts)


def _asked(entry: Entry, question: str) -> str:
    return question if entry.path.name in question else f"{entry.path.name}: {question}"


def _found(entry: Entry) -> str:
    stations = f"{entry.points:,} points" if entry.points else listed(entry.stations) or "stations unknown"
    what = {
        "displacement": f"displacement of {stations}",
        "covariates": "covariates",
        "stations": "where the stations are",
        "": "left out",
    }[entry.table]
    part = "".join(f", {entry.keys[key]}" for key in ("member", "sheet") if key in entry.keys)
    return f"{entry.path.name}{part}: {what}" + (f" ({entry.keys['format']})" if "format" in entry.keys else "")


def _relative(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()
    except ValueError:  # another drive
        return path.absolute().as_posix()


def _comment(text: str) -> list[str]:
    return textwrap.wrap(tidy(text), 110, initial_indent="# ", subsequent_indent="# ")


def _key(key: str, value: Any) -> str:
    return f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _value(key)} = {_value(value)}"


def _value(value: Any) -> str:
    """TOML on one line. Its strings and arrays are spelled as JSON's are."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_key(*pair) for pair in value.items())} }}"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) < 90 or isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=4)
