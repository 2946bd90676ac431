"""The files that hold models and stream states."""
