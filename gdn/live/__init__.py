"""Live monitoring: sources, the store and notifications."""
