"""The site's trigger rules: their settings, and how each is set and cleared."""
