"""Correcting the stations by references: subtracting one, or fitting the shared errors of each round to several."""
