"""The HTML reports. `page`, `panels` and `events` hold what several share."""
