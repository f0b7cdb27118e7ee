"""What kind of quantity a heading names: movement, weather or water, or a logger's housekeeping."""

from __future__ import annotations

import re

from slopeplug.site.parsing.headings import BRACKETED, MM_PER_UNIT, length_unit, split_unit

START = r"(?-i:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
END = r"(?-i:(?![a-z]))"
RAIN = re.compile(rf"{START}rain|rainfall|precip|snowfall|niederschlag|pluie|lluvia|pioggia|雨|降水", re.IGNORECASE)
NOT_AN_AMOUNT = re.compile(r"probab|chance|intensity|(?<![a-z])rate|%|/ ?h(ou)?r?(?![a-z])", re.IGNORECASE)
WEATHER_OR_WATER = re.compile(
    rf"{RAIN.pattern}|temperatur|humid|pressure|piezo|moisture|windspeed|radiation|evapo|discharge|groundwater"
    r"|(water|reservoir|lake|river|pool|dam|sea)[ _-]?(level|lvl|stage|table)|wasserstand|pegel|水位|温度|气温|湿度"
    rf"|{START}(snow|temp|press|water|wind|baro|dew[ _]?point"
    rf"|air[ _]?t[cf]?|p[ _]?temp|t[ _]?(air|max|min|mean))s?{END}"
    r"|(?<![a-z\d])(rwl|gwl|vwc|pwp)(?![a-z])",
    re.IGNORECASE,
)
HOUSEKEEPING = re.compile(
    rf"sigma|quality|veloc|battery|voltage|satellites|{START}(batt|volt|vbat|std|rssi|snr|[ghpv]dop)s?{END}"
    r"|(?<![a-z\d])(record|recnbr|rms|nsat)$|_sd$",
    re.IGNORECASE,
)
SPEED = re.compile(rf"{START}speed{END}", re.IGNORECASE)
MOVEMENT = re.compile(
    rf"{START}ext(?-i:(?![a-z]))|extens|disp|crack|prism|gnss|gps|lvdt|settle|deform|pendul|joint"
    r"|(scarp|gully|ridge|bank|bench)[\W\d]*(\(.*)?$",
    re.IGNORECASE,
)
PERHAPS_NOT_MOVEMENT = re.compile(
    rf"{START}(level|lvl|head|stage|depth|height|elev|elevation|reservoir|lake|river|tide|well|flow|soil|solar|air"
    rf"|sun|signal|status|flag|count|counter|index|error|serial|tilt|strain|load|wl|gw|rh|ws|wd|bp|pz|vwp){END}"
    r"|^(t|ta|ot|p|q|h|no|nr)$",
    re.IGNORECASE,
)
PLACE_NAME = re.compile(
    r"(?:rain|snow|water|wind|pressure|battery|temp|speed|quality)[ _-]"
    r"(?!(?:gauge|gage|tot|total|sum|avg|average|mean|min|max|rate|depth|level|table|head|height|elev|elevation|stage"
    r"|dir|direction|gust|run|chill|content|flow|fall|melt|today|daily|hourly|cum|cumulative|acc|accum|accumulated"
    r"|amount|intensity|sensor|probe|air|soil|water|logger|panel|int|ext|internal|external|inside|outside|flag|code"
    r"|raw|smp|charge|current|status|index|count|tips?|inch|inches|pore|data|value|speed|velocity|lvl|station)"
    r"(?![a-z]))(?-i:[A-Z][a-z]{2})",
    re.IGNORECASE,
)
DIRECTION = re.compile(rf"direction|azimuth|bearing|windricht|{START}(w?dir|wd){END}", re.IGNORECASE)
SPREAD = re.compile(r"sigma|std|(?<![a-z])sd(?![a-z])", re.IGNORECASE)
DEGREES = re.compile(r"[°º]|deg(rees?)?\.?", re.IGNORECASE)
OTHER_UNIT = re.compile(
    rf"{DEGREES.pattern}|(?:[°º]|deg(?:rees?)?\.? ?)[cf]|[℃℉]|celsius|fahrenheit|%.*|percent|[hkm]?pa|m?bars?|psi"
    r"|m?volts?|mv|ma|dbm?|hz|ohms?|m?rad|gon|knots?|kn|mph|kph|ppm|m[3³]|m ?h2o|m ?a\.?s\.?l\.?"
    r"|[a-zµ³²^\d ]+(/| per )(s|sec|second|min|h|hr|hour|d|day|yr?|year|k?g|c?m\^?[23²³]?)",
    re.IGNORECASE,
)
UNIT_SUFFIX = re.compile(r"[\s_/]+(°[CF]|℃|%|deg[CF]?|[hkM]Pa|mbar|psi|mV|Hz|m/s|km/h)$", re.IGNORECASE)
COMMON_UNITS = ("c", "f", "k", "pa", "hpa", "kpa", "mpa", "bar", "psi", "m/s", "km/h", "mph", "kn")
SAME_UNITS = {"mbar": "hpa", "℃": "c", "℉": "f"}
AMOUNT_UNIT = re.compile(r"(\d*\.?\d+)? *([^\W\d]+)(?: *(?:/|per ) *(?:d|day|h|hr|hour))?", re.IGNORECASE)


def stated_unit(heading: str) -> str | None:
    """The unit that a heading gives, in brackets or at its end. A length is spelt as in `MM_PER_UNIT`.

    >>> [stated_unit(h) for h in ("rain (inches)", "Rain_in_Tot", "T [°C]", "head/m", "Ext(1)", "flow_in")]
    ['in', 'in', '°C', 'm', None, None]
    """
    length, bracketed = split_unit(heading)[1], re.search(BRACKETED, heading)
    if bracketed and bracketed.start():
        return length or (bracketed[1].strip() if re.search(r"[^\d\s,]", bracketed[1]) else None)
    if RAIN.search(heading) and re.search(r"_in(ch|ches)?_", heading, re.IGNORECASE):
        return "in"
    if length == "in" and not RAIN.search(heading):
        return None
    return length or ((suffix := UNIT_SUFFIX.search(heading)) and suffix[1])


def mm_per_amount(unit: str | None) -> float | None:
    """How many millimetres one of this unit is, or None if it is no length. Rain per day or hour is a length.

    >>> [mm_per_amount(unit) for unit in ("inch", "0.1 mm", "in/day", "kPa")]
    [25.4, 0.1, 25.4, None]
    """
    found = AMOUNT_UNIT.fullmatch(unit or "")
    length = found and length_unit(found[2])
    return float(found[1] or 1) * MM_PER_UNIT[length] if found and length else None


def units_differ(first: str | None, second: str | None) -> bool:
    """Whether two units are surely not the same, however each is spelt.

    >>> units_differ("°C", "deg F"), units_differ("°C", "degC"), units_differ("mbar", "hPa"), units_differ("kPa", "m")
    (True, False, False, True)
    """
    keys = {
        SAME_UNITS.get(key, key)
        for unit in (first, second)
        for key in [re.sub(r"[°º\s.]|deg(rees?)?", "", (unit or "").casefold())]
    }
    return len(keys) == 2 and keys <= {*COMMON_UNITS, *MM_PER_UNIT}


def has_other_unit(heading: str) -> bool:
    """Whether its unit is surely no length. A lone letter in brackets may as well name an instrument."""
    return bool(OTHER_UNIT.fullmatch(stated_unit(heading) or ""))


def is_housekeeping(heading: str) -> bool:
    return bool(HOUSEKEEPING.search(heading, _after_place(heading)))


def names_other_quantity(heading: str) -> bool:
    """Whether a heading or its unit surely names something other than movement.

    >>> [names_other_quantity(heading) for heading in ("Rain Gauge", "RWL/m", "T1 (degC)", "Rain Gully", "B2")]
    [True, True, True, False, False]
    """
    start = _after_place(heading)
    named = WEATHER_OR_WATER.search(heading, start) or SPEED.search(heading, start)
    return bool(named) or is_housekeeping(heading) or has_other_unit(heading)


def names_movement(heading: str) -> bool:
    """Whether a heading surely names movement, or a place."""
    return bool(MOVEMENT.search(heading) or PLACE_NAME.match(heading)) and not names_other_quantity(heading)


def is_doubtful(heading: str) -> bool:
    """Whether a heading could as well name water, weather or housekeeping as a station."""
    unit = stated_unit(heading) or ""
    lettered = unit in ("C", "F", "K", "V")
    return not names_movement(heading) and bool(lettered or PERHAPS_NOT_MOVEMENT.search(split_unit(heading)[0]))


def is_rain_amount(heading: str) -> bool:
    return bool(RAIN.search(heading)) and not NOT_AN_AMOUNT.search(heading)


def is_direction(heading: str) -> bool:
    """Whether it is a compass direction in degrees."""
    unit = stated_unit(heading)
    return bool(DIRECTION.search(heading) and not SPREAD.search(heading) and (not unit or DEGREES.fullmatch(unit)))


def family(heading: str) -> str:
    """What the headings of like instruments share: A for A1, A2 and A-10 (mm)."""
    return re.sub(r"[\W\d_]+", "", split_unit(heading)[0]).casefold()


def _after_place(heading: str) -> int:
    return 1 if PLACE_NAME.match(heading) else 0
