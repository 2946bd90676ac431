"""Bytes to raw cells. Private to the reader."""
