"""The separator and header of delimited text, and the cells in any run of its lines."""

import io
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gdn.errors import InputError
from gdn.tables.dates import is_clock, is_date
from gdn.tables.formats.header import MAX_HEAD_ROWS, find_header, head_length
from gdn.tables.formats.restarts import CLOCK
from gdn.tables.formats.separators import SEPARATORS, find_separator, split_lines
from gdn.tables.options import Options
from gdn.tables.words import NUMBER, TIME, WORD, cell_kind, clean_text

# What database clients write after the rows: a count, a rule, or the time that the query took.
# `sar` ends with its averages.
_CLOSING = re.compile(
    r"(?i)[\s\"(\[]*((?P<count>\d[\d,.]*) (rows?|records?|lines?|zeilen?|lignes?|filas?)\b(\(s\))?"
    r"( (selected|affected|returned|fetched|retrieved|exported|in set|betroffen|ausgewählt).*)?"
    r"|(total |number of )?(rows?|records?)( count)? ?[:=] ?(?P<total>\d+)"
    r"|(completion time|elapsed|time|average): .*"
    r"|\+?-{3,}[-+ ]*)[\s\")\].,;|]*"
)


class Dialect:
    """The separator and header of delimited text that begins with the whole lines in `head`."""

    def __init__(self, head: str, options: Options) -> None:
        lines = list(islice(io.StringIO(head, newline=""), MAX_HEAD_ROWS + (options.header or 0)))
        del lines[len(lines) - closing_lines(lines) :]

        def cells(start: int, stop: int) -> list[list[str]]:
            run = [line[:2000] for line in lines[start:stop]]
            sep = options.sep or find_separator(run[-4:])
            return [row for line in run for row, _ in split_lines([line], sep)]

        del lines[head_length(len(lines), cells, options.header) :]
        self.sep = options.sep or find_separator(lines)
        rows, ends = [], [0]
        for row, end in split_lines(lines, self.sep):
            rows.append(row)
            ends.append(end)
        self.header = header = find_header(rows, options.header)
        self.start = "".join(lines[: ends[header.rows]])  # the text before the data
        first = rows[header.rows]
        for at in range(1, len(first) if self.sep == " " else 0):
            if (
                len(first) > len(header.names) >= at
                and is_clock(first[at])
                and is_date(first[at - 1])
            ):
                header.names.insert(at, header.names[at - 1] + " clock")
        self.skipped = 0
        self._usual_cells = Counter(map(len, rows[header.rows :])).most_common(1)[0][0]
        self.is_plain = self.sep != " " and not ('"' in head and f'{self.sep} "' in head)
        self.not_rows = self._header_pattern(rows, [lines[end] for end in ends[: header.rows]])

    def describe(self) -> list[str]:
        """What is not plain CSV about it."""
        name = SEPARATORS.get(self.sep, "spaces" if self.sep == " " else repr(self.sep))
        return [f"separated by {name}"] * (self.sep != ",") + self.header.notes

    def parse(self, lines: bytes, first_line: Callable[[], int] | None = None) -> pa.Table:
        """The cells of UTF-8 `lines`, as text.

        A malformed line is an error if `first_line` gives the number of the first. Otherwise it
        is skipped and counted in `skipped`.
        """
        lines = self._plain(lines)
        with suppress(pa.ArrowInvalid):
            table = self._read(lines)
            # With quotes about, fewer rows than lines may mean that one was left open.
            if b'"' not in lines or table.num_rows >= lines.count(b"\n"):
                return table
        return self._mended(lines, first_line)

    def is_cut_off(self, line: bytes) -> bool:
        """Whether a last line, with no line end, stops before its last cell."""
        cells = [row for row, _ in split_lines([line.decode(errors="replace")], self.sep)]
        least = min(len(self.header.names), self._usual_cells)
        return len(cells[0]) < least or line.count(b'"') % 2 == 1

    def _read(self, lines: bytes, on_misfit: Callable[[Any], str] | None = None) -> pa.Table:
        names = self.header.names
        size = len(lines) + 1 if on_misfit else len(lines) // 2 + 2**20  # threads lose row numbers
        return pyarrow.csv.read_csv(
            pa.py_buffer(lines or b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=size, use_threads=size < len(lines)
            ),
            pyarrow.csv.ParseOptions(delimiter=self.sep, invalid_row_handler=on_misfit),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    def _plain(self, lines: bytes) -> bytes:
        """The same lines as valid UTF-8, without padding and repeated headers."""
        if not lines.isascii():
            lines = lines.decode(errors="replace").replace("\ufeff", "").encode()
        if b"\0" in lines:
            lines = lines.replace(b"\0", b"")
        if self.not_rows:
            lines = self.not_rows.sub(b"\n", b"\n" + lines)[1:]
        if self.sep == " ":
            split = re.compile(rb'"[^"]*"|\S+').findall if b'"' in lines else bytes.split
            return b"\n".join([b" ".join(split(line)) for line in lines.split(b"\n")])
        if not self.is_plain:
            sep = re.escape(self.sep.encode())
            return re.sub(rb'(?m)(^|%s) *("(?:[^"\n]|"")*")' % sep, rb"\1\2", lines)
        return lines

    def _mended(self, lines: bytes, first_line: Callable[[], int] | None) -> pa.Table:
        """Lines with rows of other lengths: fit these to the header and put them in their place."""
        if first_line is None and b'"' in lines:  # a quote left open must cost only its own line
            every = lines.splitlines()
            closed = [line for line in every if line.count(b'"') % 2 == 0]
            self.skipped += len(every) - len(closed)
            lines = b"\n".join(closed)

        def refuse(text: str, problem: str) -> None:
            if first_line is not None:
                before = lines[: max(0, (b"\n" + lines).find(text.encode()))].count(b"\n")
                raise InputError(f"line {first_line() + before} {problem}")
            self.skipped += 1

        misfits: list[Any] = []

        def keep(row: Any) -> str:
            misfits.append(row)
            return "skip"

        table = self._read(lines, on_misfit=keep)
        fitted, places = [], []
        for count, row in enumerate(misfits):
            text, surplus = row.text, row.actual_columns - row.expected_columns
            if text.strip(f' \t"{self.sep}')[:1] in ("#", "") or _CLOSING.fullmatch(text[:200]):
                continue
            kept, *beyond = text.rsplit(self.sep, max(0, surplus))
            if (text.count('"') % 2 and ("\n" in text or surplus < 0)) or self._holds_a_row(text):
                refuse("\n" + text, "opens a quote that is not closed")
            elif "".join(beyond).strip(' \t"'):
                refuse("\n" + text, self._too_long(row.actual_columns, text))
            elif first_line is None and surplus < 0 and row.actual_columns != self._usual_cells:
                self.skipped += 1
            else:
                fitted.append((kept + self.sep * -surplus) or '""')
                places.append(row.number - 1.5 - count)
        if fitted:
            order = np.argsort(np.r_[np.arange(table.num_rows), places], kind="stable")
            more = self._read("\n".join(fitted).encode(), on_misfit=keep)
            if more.num_rows < len(fitted):
                raise InputError("has a quote that is not closed")
            table = pa.concat_tables([table, more]).take(order)
        for column in table.columns if b'"' in lines else ():
            for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
                if self._holds_a_row(cell):
                    refuse(cell.partition('"')[0], "opens a quote that is not closed")
        return table

    def _too_long(self, cells: int, text: str) -> str:
        problem = f"has {cells} cells, but the header has {len(self.header.names)}"
        if not {NUMBER, TIME} & set(map(cell_kind, text.replace('"', "").split(self.sep))):
            return problem + "; if a second table begins there, give that line as --header"
        commas = "numbers with commas need quotes or another separator, and " * (self.sep == ",")
        return f"{problem}; {commas}--header gives the line of the names, or 0 for none"

    def _holds_a_row(self, cell: str) -> bool:
        counts = (len(self.header.names) - 1, self._usual_cells - 1)
        return "\n" in cell and any(
            line.count(self.sep) in counts for line in cell.splitlines()[1:]
        )

    def _header_pattern(self, rows: list[list[str]], lines: list[str]) -> re.Pattern[bytes] | None:
        """The lines above the data, should they come again.

        Names that were taken as written are left in, for the layout to compare with the first.
        """
        header, patterns = self.header, set()
        names = (
            set(map(clean_text, rows[header.names_row])) if header.names_row is not None else set()
        )
        worded = any(row and cell_kind(row[0]) == WORD for row in rows[header.rows :][:3])
        for at, line in list(enumerate(lines))[-40:]:
            row, line = rows[at], line.strip("\ufeff\r\n")
            if not line.strip():
                continue
            kinds = set(map(cell_kind, row[:60]))
            if at == header.names_row:
                if list(map(clean_text, row)) != header.names[: len(row)]:
                    clock = re.match(CLOCK, line)  # a later header has a later one
                    patterns.add(
                        CLOCK + re.escape(line[clock.end() :]) if clock else re.escape(line)
                    )
            elif not kinds & {NUMBER, TIME} and line.strip(f' "{self.sep}'):
                patterns.add(re.escape(line))
            elif cell_kind(row[0]) == WORD and not worded and clean_text(row[0]) not in names:
                patterns.add(f' *"?{re.escape(row[0])}"?{re.escape(self.sep)}.*')  # Samples,400
        pattern = rf"\n(?:{'|'.join(sorted(patterns))})(?=\r*(?:\n|\Z))"
        return re.compile(pattern.encode(errors="replace")) if patterns else None


def closing_lines(lines: list[str]) -> int:
    """How many of the last `lines` are a closing count or the like, with the blanks after it."""
    found = 0
    for count, line in enumerate(reversed(lines[1:]), 1):
        if _CLOSING.fullmatch(line[:200]):
            found = count
        elif line.strip():
            break
    return found


def closing_count(lines: list[str]) -> int | None:
    """The number of rows that these closing lines state."""
    for line in lines:
        if (found := _CLOSING.fullmatch(line[:200])) and (
            count := found["count"] or found["total"]
        ):
            return int(re.sub(r"\D", "", count))
    return None
