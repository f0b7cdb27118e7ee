"""What every table of a site file shares: the check of its keys, the common kinds of value, and the error message."""

from __future__ import annotations

import difflib
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainValidator, model_validator

from slopeplug.site.parsing.clock import Moment, zone_name

Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Names = Annotated[list[str], Listed]
Time = Annotated[Moment, PlainValidator(Moment.parse)]
Zone = Annotated[str, AfterValidator(zone_name)]


class Keys(BaseModel):
    """A table of a site file. An unknown key is refused, with the nearest known one as a hint."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)
    top_keys: ClassVar[set[str]] = set()
    """The keys that stand above the first table. TOML gives one that is written lower down to the table above it."""

    @model_validator(mode="before")
    @classmethod
    def _known(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key.lower(), cls.model_fields, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(cls.model_fields)}."
                if key in cls.top_keys:
                    hint = "It belongs at the top of the file, above the first [table]."
                raise ValueError(f"the key {key!r} is unknown here. {hint}")
        return given


def described(fault: Any) -> str:
    """One of pydantic's errors as a sentence that starts with its place in the site file."""
    place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    reason = "this key is required" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
    return (f"{place}: " if place else "") + reason + ("" if reason.endswith(("?", ".")) else ".")
