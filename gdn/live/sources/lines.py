"""Complete lines of a followed file to readings."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.live.sources.base import Delivery, Part
from gdn.live.sources.headers import Found, Headers
from gdn.live.sources.records import Records
from gdn.tables.growing import LineFormat, TooEarly
from gdn.tables.options import Options

HEAD_BYTES = 2**20
_MALFORMED = "a line has no readable time, or too many cells"
_MARK = b"\xef\xbb\xbf"


class Lines:
    """The format of a CSV or JSON lines file, from its `head`. Its data starts at `offset`.

    Raises `TooEarly` until the head holds a complete line of data. A later header takes the
    head's place, and `settled` then holds the options that the earlier lines have shown.
    """

    def __init__(
        self,
        head: bytes,
        name: str,
        sensors: pd.Index,
        options: dict[str, Any],
        settled: dict[str, Any] | None = None,
    ) -> None:
        self._name, self._sensors, self._options = name, sensors, options
        self._sep = Options.checked(options).sep or ""
        self.head, self.settled = head[: head.rfind(b"\n") + 1], settled or {}
        self._format: Records | LineFormat
        self._headers: Headers | None = None
        self._matched = False  # whether a long table has named one of the model's sensors
        if self.head.removeprefix(_MARK).lstrip().startswith(b"{"):
            self._format, self.offset = Records(name, sensors, options), 0
        else:
            self._adopt(self._first_table(self.head), self.settled)

    def read(self, lines: bytes, delivery: Delivery | None) -> int:
        """Add complete lines to `delivery`, or with None only follow their headers.

        Returns the bytes taken: a header is left until a line of its data has come.
        """
        found = list(self._headers.within(lines)) if self._headers else []
        starts = [header.start for header in found] + [len(lines)]
        self._parse(lines[: starts[0]], delivery)
        for header, end in zip(found, starts[1:], strict=True):
            if header.data is None:
                return header.start
            try:
                self._follow(lines[header.start : header.data], lines[header.data : end], header)
            except TooEarly:  # none of its lines is whole
                if end == len(lines):
                    return header.start
                if delivery is not None:
                    delivery.skip(lines.count(b"\n", header.data, end), _MALFORMED)
                continue
            except InputError:
                if not header.start:
                    raise
                return header.start  # the rows before it are stored first
            self._parse(lines[header.data : end], delivery)
        return len(lines)

    def offset_in(self, head: bytes) -> int | None:
        """Where data in this format starts in another file; None if that has a new header."""
        header = self.head[: self.offset]
        if header and head.startswith(header):
            return self.offset
        if header.startswith(head) or b"\n" not in head:
            raise TooEarly("has no complete line yet")
        trial = Delivery()
        self._parse(head[: head.index(b"\n") + 1], trial)
        has_readings = any(part.frame.select_dtypes("number").count().any() for part in trial.parts)
        return 0 if has_readings else None

    def _first_table(self, head: bytes) -> bytes:
        """`head` up to its second header."""
        headers = Headers(self._sensors, self._sep)
        tables = [found for found in headers.within(head) if found.sure or len(found.names) > 2]
        if not tables:
            return head
        first, end = tables[0], tables[1].start if len(tables) > 1 else len(head)
        if first.data is None:
            raise TooEarly("has a header but no rows")
        above = headers.without_names(head[: first.start])  # an earlier one that got no rows
        return (
            above + head[first.start : first.data] + headers.sample(head[first.data : end], first)
        )

    def _follow(self, header: bytes, data: bytes, found: Found) -> None:
        """Go by this header from now on."""
        assert self._headers is not None and isinstance(self._format, LineFormat)
        if header == self.head[: self.offset]:
            return
        if above := (self._options.get("header") or 1) - 1:  # the option gives the names' line
            header = b"\n" * above + self._headers.from_names(header)
        sample = self._headers.sample(data[: data.find(b"\n", HEAD_BYTES) + 1 or None], found)
        self._adopt(header + sample, self._format.settled())

    def _adopt(self, head: bytes, settled: dict[str, Any]) -> None:
        given = {name: value for name, value in self._options.items() if value is not None}
        form = self._format = LineFormat(head, self._name, **settled | given)
        self.head, self.offset, self.settled = head, form.offset, settled
        if given.get("header") != 0:
            names = [*form.names, *(self._sensors if form.is_wide else [])]
            self._headers = Headers(names, self._sep, form.encoding, head[: form.offset])

    def _parse(self, lines: bytes, delivery: Delivery | None) -> None:
        if delivery is None or not lines:
            return
        if isinstance(self._format, Records):
            self._format.read_lines(lines.splitlines(), delivery)
            return
        try:
            frames, skipped = self._format.parse(lines)
        except InputError as error:
            each = lines.splitlines(keepends=True)
            if len(each) < 2:
                delivery.skip(1, str(error))
                return
            self._parse(b"".join(each[: len(each) // 2]), delivery)
            self._parse(b"".join(each[len(each) // 2 :]), delivery)
            return
        delivery.skip(skipped, _MALFORMED)
        parts = as_parts(((frame, self._format.is_wide) for frame in frames), self._sensors)
        wanted = list(filter(is_wanted, parts))
        self._matched |= bool(wanted)
        delivery.parts += wanted if self._matched else parts


def as_parts(frames: Iterable[tuple[pd.DataFrame, bool]], sensors: pd.Index) -> list[Part]:
    """Each frame, with whether it is wide. In the others a blank is a missing reading too."""
    parts = []
    for frame, wide in frames:
        shape = len(frame), len(sensors)
        named = None if wide else np.broadcast_to(sensors.isin(frame.columns), shape)
        parts.append(Part(frame, named))
    return parts


def is_wanted(part: Part) -> bool:
    """False for the readings of a long table's tag that the model does not have."""
    return part.named is None or bool(part.named[:1].any())
