"""The readings that the warnings rest on: each instrument's health, and its record with spikes and cycles known."""
