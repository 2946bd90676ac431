"""A monitor's history, in one SQLite file."""
