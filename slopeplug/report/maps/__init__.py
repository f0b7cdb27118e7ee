"""Stations and groups by their place: the shift report's map, and GeoJSON."""
