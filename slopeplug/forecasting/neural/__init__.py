"""The torch side of a forecast: normalised windows, window transforms, and what a network is given."""
