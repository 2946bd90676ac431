"""The one path from readings to rows, for files, cron runs and live feeds.

A `feed` puts arrivals in time order (`sequencer`, with `repeated_hour` and `waiting`), and the
`aligner` makes rows of them (`labels`, `holds`). `tabling` runs a file's frames through either.
Times are microseconds. No row depends on a later reading, or on where the input was cut.
"""
