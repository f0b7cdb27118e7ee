"""What a column's heading says: its role, its station, its unit and its time zone."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from slopeplug.output import FORMULA_STARTS
from slopeplug.site.parsing.clock import OFFSET, zone_name

THREE_AXES = ("north", "east", "up")
ONE_AXIS = ("displacement",)
MM_PER_UNIT = {"um": 0.001, "mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "ft": 304.8}
UNIT_SPELLINGS = {
    "um": "[uµμ]m|microns?",
    "mm": "mm|millimet(?:re|er)s?",
    "cm": "cm|centimet(?:re|er)s?",
    "m": "m|met(?:re|er)s?",
    "in": "in|inch|inches",
    "ft": "ft|feet|foot",
}
ROLES = {
    "time": "time timestamp datetime epoch zeit uhrzeit heure hora ora 时间 监测时间 日時 "
    "decimalyear decyear decyr yyyyyyyy yearmonth",
    "date": "date datum fecha day 日期",
    "station": "station stationid stationname site siteid point pointid pointname prism mark marker sensor "
    "sensorid instrument target name id punkt estacion estación punto 测点 监测点",
    "unit": "unit units",
    "north": "north n dn dnorth dnorthing deltan deltanorth deltanorthing nord norte 北",
    "east": "east e de deast deasting deltae deltaeast deltaeasting ost est este 东",
    "up": "up u du dup dh dz dheight delevation deltau deltaup deltah deltaheight deltaelevation vertical 高",
    "displacement": "displacement disp extension movement deformation value reading 位移",
    "northing": "northing",
    "easting": "easting",
    "latitude": "latitude lat",
    "longitude": "longitude lon long lng",
    "elevation": "elevation elev height h altitude alt rl 高程",
    "x": "x xecef ecefx",
    "y": "y yecef ecefy",
    "z": "z zecef ecefz",
}
LABELS = ("time", "date", "station", "unit")
ROLE_OF = {spelling: role for role, spellings in ROLES.items() for spelling in spellings.split()}
BRACKETED = r"[\s_]*[(\[\uff08]([^)\]\uff09]*)[)\]\uff09]\s*$"
STATION_AND_AXIS = (
    r"(?P<station>.+?)[\W_]+(?P<axis>[^\W_]+)",
    r"(?P<axis>[^\W_]+)[\W_]+(?P<station>.+)",
    r"(?P<station>.*\d)(?P<axis>[^\W\d_]+)",
)
STATED_ZONE = re.compile(rf"(?<![a-z])(?:GPST|(?:UTC|GMT)(?:\s*{OFFSET})?)(?![a-z])", re.IGNORECASE)


def tidy(text: object) -> str:
    """A name without control characters, stray spaces, or the apostrophe that guards a formula."""
    if isinstance(text, str) and text.isascii() and text.isalnum():
        return text
    name = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\u200b\ufeff]", " ", str(text)).split())
    guarded = name.startswith("'") and name[1:].startswith(FORMULA_STARTS)
    return unicodedata.normalize("NFC", name[guarded:])


def station_key(name: str) -> str:
    """Station names match in any letter case, and whatever the spaces around them."""
    return tidy(name).casefold()


def folded(text: str) -> str:
    """The form in which two headings are compared."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", tidy(text)).casefold())


def length_unit(text: str) -> str | None:
    spelled = text.strip()
    return next((unit for unit, form in UNIT_SPELLINGS.items() if re.fullmatch(form, spelled, re.I)), None)


def without_brackets(heading: str) -> str:
    return re.sub(BRACKETED, "", heading) or heading


@lru_cache(maxsize=2**15)
def split_unit(heading: str) -> tuple[str, str | None]:
    """The heading without its unit, and that unit if it is a length.

    >>> split_unit("MJ9/mm"), split_unit("Ext.3_(m)"), split_unit("speed (mm/d)")
    (('MJ9', 'mm'), ('Ext.3', 'm'), ('speed', None))
    """
    if (found := re.search(BRACKETED, heading)) and found.start():
        units = [unit for word in re.split(r"[ ,;]+", found[1]) if word != "in" and (unit := length_unit(word))]
        plain = len(units) == 1 and not re.search(r"\d|/|per ", found[1])
        return heading[: found.start()], units[0] if plain else length_unit(found[1])
    if (found := re.search(r"(?:\s+in)?[\s_/,]+(\w+?)$", heading)) and found.start():
        last = found[1].rpartition("_")[2]
        if (unit := length_unit(last)) and not (last == "M" and not role(heading[:-1], bare=True)):
            return re.sub(r"(\s+in)?[\s_/,]+$", "", heading[: -len(last)]), unit
    inner = re.search(r"_(mm|cm)_(?!per|d$|day|h$|yr)", heading, re.IGNORECASE)
    return heading, inner[1].lower() if inner else None


def odd_unit(heading: str) -> str | None:
    """A unit in brackets that is built on a length but is not one that is read, such as mm/day or 0.1 mm."""
    found = re.search(BRACKETED, heading)
    odd = found and not split_unit(heading)[1] and re.search(r"(?<![a-z])[uµmcdk]?m(?![a-z])", found[1].lower())
    return found[1] if found and odd else None


@lru_cache(maxsize=2**15)
def role(heading: str, *, bare: bool = False) -> str | None:
    """What a column holds, if its heading is one of the usual ones."""
    name = heading if bare else STATED_ZONE.sub("", split_unit(heading)[0]) or "time"
    word = re.sub(r"[\W_]", "", folded(name)).replace("δ", "d")
    return ROLE_OF.get(word) or ROLE_OF.get(re.sub("displacement|disp", "", word)) if heading else None


def station_and_role(heading: str) -> tuple[str, str] | None:
    """Split a wide table's heading, such as UTK1_E or "north P7 (mm)", into its station and its axis."""
    name = split_unit(heading)[0]
    for pattern in STATION_AND_AXIS:
        found = re.fullmatch(pattern, name)
        if found and (axis := role(found["axis"], bare=True)) not in (None, "time", "date", "station", "unit"):
            return found["station"] + ")" * (found["station"].count("(") > found["station"].count(")")), axis
    return None


def axis_of(heading: str) -> str | None:
    """The axis or coordinate that a heading names, if any."""
    given = role(heading)
    return None if given in LABELS else given


def stated_zone(heading: str) -> str | None:
    """The zone in a heading such as "time (UTC)"."""
    found = STATED_ZONE.search(heading)
    return zone_name(found[0]) if found else None
