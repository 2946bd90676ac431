"""From readings to what a network sees."""
