"""A site's status at one time: as objects, as status.json and in sentences."""
