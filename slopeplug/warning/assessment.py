"""`assess`: from a site and a time to its status."""

from __future__ import annotations

import numpy as np
import pandas as pd

from slopeplug.blocks import BlockRunner, Progress
from slopeplug.errors import SiteError
from slopeplug.site.site import Site
from slopeplug.warning.areas.groups import find_groups
from slopeplug.warning.levels.history import COLUMNS
from slopeplug.warning.levels.timeline import Timeline
from slopeplug.warning.status.reasons import explain_all
from slopeplug.warning.status.site import SiteStatus, ordered_status
from slopeplug.warning.status.station import objects, table_of, with_absent


def assess(
    site: Site,
    as_of: pd.Timestamp | str | None = None,
    *,
    timezone: str = "UTC",
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> SiteStatus:
    """How a site stands at one time, from the readings known by then.

    Each station gets a level from the site's rules, a data health, a velocity and, if it is speeding up, an onset and
    a failure window by inverse velocity (Fukuzono 1985). Neighbours that move together are grouped.

    Parameters
    ----------
    site
        The site, with its rules in `warning_settings`.
    as_of
        The time; by default now.
    timezone
        The zone of `as_of`, if it names none; by default UTC.
    scheduler
        The address of a Dask scheduler for the batches of stations. By default, or if that fails, they run here.
    progress
        Called after each batch with the number done, the number in all, and a label.

    Returns
    -------
    SiteStatus
        The site's level, and its stations and groups, worst first.

    Examples
    --------
    >>> from slopeplug import simulate_site
    >>> site = simulate_site(seed=0, stations=3, failure=True)
    >>> worst = assess(site, as_of=site.times[-1]).stations[0]
    >>> worst.station, worst.level, worst.health, worst.accelerating
    ('SIM01', 'not set', 'ok', True)
    """
    instant = site.instant(as_of or "now", timezone)
    if len(known := site.observations.known) and instant < known.min():
        raise SiteError(
            f"{site.name} has no reading by {instant} UTC. Its first is at {pd.Timestamp(known.min())} UTC."
        )
    timeline = Timeline(site.known_by(instant), runner=BlockRunner(scheduler, progress))
    names = [*COLUMNS, "faulty_axes", "last_failure_window"]
    states = timeline.at(np.array([instant], "datetime64[us]"), names, grouped=True)
    count = len(timeline.names)
    columns = {name: values[:, 0] for name, values in states.columns.items()}
    columns |= {"station": timeline.names.to_numpy(), "number": np.arange(count), "point": timeline.points}
    columns |= {"group": np.full(count, "", object), "advisories": objects([()]).repeat(count)}
    columns["reasons"], columns["actions"] = explain_all(timeline, states, table_of(columns), timeline.clock)
    groups, columns["group"] = find_groups(timeline, states, table_of(columns), instant)
    return ordered_status(
        timeline, _shown(site, instant), with_absent(table_of(columns), timeline.absent_stations), groups
    )


def _shown(site: Site, instant: pd.Timestamp) -> pd.Timestamp:
    """The as-of time to show. The last moment of a day becomes its date where readings are dates, or else 23:59:59."""
    local = instant.tz_localize("UTC").tz_convert(site.timezone).tz_localize(None)
    day_ends = local.ceil("s") == local.ceil("D") != local
    if not day_ends:
        return instant
    return local.normalize() if site.dated else instant.floor("s")
