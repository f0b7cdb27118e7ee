"""Example rules."""

from typing import Any

EXAMPLE_RULES: dict[str, Any] = {
    "rules": [
        {
            "level": level,
            "quantity": "velocity",
            "window": "24h",
            "enter": enter_mm_per_day,
            "persistence": [3, 4],
            "action": f"Example only: {action}",
        }
        for level, enter_mm_per_day, action in [
            ("yellow", 15, "inspect the crest and benches every shift."),
            ("orange", 24, "call the geotechnical engineer, and restrict access below the wall."),
            ("red", 60, "withdraw people and plant from below the wall."),
        ]
    ]
    + [
        {
            "level": "red",
            "quantity": "time_to_failure",
            "enter": 12,
            "persistence": [3, 4],
            "action": "Example only: withdraw people and plant from below the wall.",
        }
    ]
}
"""Rules for the simulated pit. They suit no real slope: thresholds belong to the site."""
