"""Complete lines of a followed file to readings."""

from typing import Any

import pandas as pd

from gdn.errors import InputError
from gdn.live.sources.base import Delivery, Part
from gdn.live.sources.records import Records
from gdn.tables.growing import LineFormat, TooEarly

_MARK = b"\xef\xbb\xbf"


class Lines:
    """The format of a CSV or JSON lines file, from its `head`. Its data starts at `offset`.

    Raises `TooEarly` until the head holds a complete line of data.
    """

    def __init__(self, head: bytes, name: str, sensors: pd.Index, options: dict[str, Any]) -> None:
        self.head = head[: head.rfind(b"\n") + 1]
        self._sensors = sensors
        self._format: Records | LineFormat
        if self.head.removeprefix(_MARK).lstrip().startswith(b"{"):
            self._format, self.offset = Records(name, sensors, options), 0
        else:
            self._format = LineFormat(self.head, name, **options)
            self.offset = self._format.offset

    def read(self, lines: bytes, delivery: Delivery) -> None:
        """Add complete lines to `delivery`."""
        if isinstance(self._format, Records):
            self._format.read_lines(lines.splitlines(), delivery)
            return
        try:
            frame = self._format.parse(lines)
        except InputError as error:
            each = lines.splitlines(keepends=True)
            if len(each) < 2:
                delivery.skip(1, str(error))
                return
            self.read(b"".join(each[: len(each) // 2]), delivery)
            self.read(b"".join(each[len(each) // 2 :]), delivery)
            return
        delivery.skip(frame.attrs["skipped"], "a line has no readable time, or too many cells")
        wide = self._format.is_wide
        delivery.parts.append(Part(frame) if wide else Part.sparse(frame, self._sensors))

    def offset_in(self, head: bytes) -> int | None:
        """Where data in this format starts in another file; None if that has a new header."""
        header = self.head[: self.offset]
        if header and head.startswith(header):
            return self.offset
        if header.startswith(head) or b"\n" not in head:
            raise TooEarly("has no complete line yet")
        trial = Delivery()
        self.read(head[: head.index(b"\n") + 1], trial)
        has_readings = any(part.frame.select_dtypes("number").count().any() for part in trial.parts)
        return 0 if has_readings else None
