"""What joins tables, networks and scoring into one fitted model."""
