"""A simulated water plant."""
