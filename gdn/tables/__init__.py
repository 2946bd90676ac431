"""Files to a clean frame."""
