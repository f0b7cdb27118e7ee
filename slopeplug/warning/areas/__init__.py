"""Neighbours that move together: `movement` scores stations, `joining` makes areas, and `groups` gives their status."""
