"""Each station's level at any time, from its measures and rules; and the levels that a forecast would give."""
