"""The instant that an as-of time stands for. Loading and `Site.instant` share this one rule."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pandas as pd

from slopeplug.site.parsing.clock import DAY, Moment

NOW = "now"


def current_time() -> pd.Timestamp:
    """Now in UTC, to the second."""
    return pd.Timestamp.now("UTC").floor("s").tz_localize(None).as_unit("us")


def resolve(moment: Moment, zone: str, date_zones: Collection[str], labels: pd.DatetimeIndex | None) -> np.datetime64:
    """The instant in UTC.

    Parameters
    ----------
    moment
        A date is its end if there are `date_zones`, and otherwise its midnight.
    zone
        Applies if the moment names none.
    date_zones
        The zones in which the site's dates end; none if it has no values given by date.
    labels
        If displacement is given by date, the grid's first stamps, with their `freq`. A midnight that is on that
        grid names its date.
    """
    stamp = moment.stamp.tz_convert(None) if moment.stamp.tz else moment.stamp
    on_label = (
        labels is not None
        and stamp == stamp.normalize()
        and stamp in pd.date_range(labels.min(), stamp, freq=labels.freq, unit="us")
    )
    if date_zones and (moment.is_date or on_label):
        return max(Moment(stamp, True).last(each) for each in date_zones)
    return moment.first(zone)


def latest_stamp(moment: Moment, zone: str) -> np.datetime64:
    """A time beyond any stamp that `resolve` can admit, for use before the files have been read."""
    return moment.first(zone) + 3 * DAY
