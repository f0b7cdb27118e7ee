"""The shift report and its figures."""
