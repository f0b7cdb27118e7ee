"""Darts' calls, adapted to the array contract. Nothing else uses a Darts name that starts with an underscore."""
