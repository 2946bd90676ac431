"""Raw cells to times and readings. Private to the reader."""
