"""The hourly job, and what runs it unattended."""
