"""Onsets of acceleration, the episodes that they start, and failure windows. `acceleration` runs the rest."""
