"""Finding the headers that a logger writes between its lines of data."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from gdn.tables.labels import is_time_name
from gdn.tables.words import NUMBER, TIME, WORD, cell_kind, clean_text

PROBES = 3  # names that are searched for, which finds a header that has numbers among its names
SEPARATORS = "\t;|,"
_WITHOUT_NUMBER = re.compile(
    rb'\n(?!(?:[^\n]*?[,;\t|])?? *"?[-+]?\.?\d[\d.:/eE+-]*(?:[,;\t| "TZ\r\n]))'
)


@dataclass(frozen=True)
class Found:
    """Where a header starts, and where its data does; None while none has come."""

    start: int
    data: int | None
    names: list[str]  # none for lines that may yet turn out to be a title
    sure: bool = False
    sep: str = ""


class Headers:
    """Tells a line of names by the `names` known so far. `preamble` is the header in use."""

    def __init__(
        self, names: Iterable[str], sep: str = "", encoding: str = "utf-8", preamble: bytes = b""
    ) -> None:
        self._sep, self._encoding = sep, encoding
        worded = [name for name in names if name]
        self._known = {name.casefold() for name in worded}
        worded = [name for name in worded if cell_kind(name) == WORD]
        probes = (re.escape(name.encode(encoding, "replace")) for name in worded[:PROBES])
        self._probes = [re.compile(rb"%b(?<![\w./:-]%b)(?![\w./:-])" % (p, p)) for p in probes]
        titles = (cell for line in preamble.splitlines() for cell in self._cells(line))
        self._titles = {cell for cell in titles if cell_kind(cell) == WORD}

    def within(self, lines: bytes) -> Iterator[Found]:
        """The headers among complete lines. Of several with no data between, the last counts."""
        passed = 0
        for start in self._suspects(lines):
            if start >= passed:
                found, passed = self._examine(lines, start)
                if found:
                    yield found

    def sample(self, data: bytes, found: Found) -> bytes:
        """The `data` of a header without the next one's title, which would sway the format."""
        end = len(data)
        while start := data.rfind(b"\n", 0, end - 1) + 1:
            cells = self._cells(data[start:end], found.sep)
            if len(cells) >= _width(found.names) and _is_data(cells):
                break
            end = start
        return data[:end]

    def from_names(self, header: bytes) -> bytes:
        """A header without the lines above its names."""
        lines = header.splitlines(keepends=True)
        named = (at for at, line in enumerate(lines) if self._are_names(self._cells(line)))
        return b"".join(lines[next(named, 0) :])

    def without_names(self, lines: bytes) -> bytes:
        """As many bytes, with each line of names made blank."""
        return b"".join(
            b"\n".rjust(len(line)) if self._are_names(self._cells(line)) else line
            for line in lines.splitlines(keepends=True)
        )

    def _suspects(self, lines: bytes) -> list[int]:
        starts = {match.start() for match in _WITHOUT_NUMBER.finditer(b"\n" + lines)}
        for probe in self._probes:
            starts |= {lines.rfind(b"\n", 0, match.start()) + 1 for match in probe.finditer(lines)}
        return sorted(starts - {len(lines)})

    def _examine(self, lines: bytes, at: int) -> tuple[Found | None, int]:
        """The header in the run of lines from `at` up to the next data, and where that run ends."""
        best, title = None, None
        while at < len(lines):
            end = lines.index(b"\n", at) + 1
            line = lines[at:end]
            cells, sep = self._cells(line), self._separator(line)
            sure = self._are_names(cells)
            if sure or (_may_be_names(cells, self._known) and not (best and best.sure)):
                best = Found(at if title is None else title, None, cells, sure, sep)
                title = None if sure else best.start
            elif _is_data(cells := self._cells(line, best.sep) if best else cells):
                if best is None:
                    return None, end
                if best.sure and len(cells) < _width(best.names):  # such as a date under the names
                    at = end
                    continue
                fits = _width(cells) <= len(best.names) and _width(best.names) <= len(cells)
                fits = best.sure or (fits and best.sep != " ")  # else, a sentence
                return replace(best, data=at) if fits else None, end
            elif not self._titles.isdisjoint(cells):
                title = at if title is None else title
            elif any(cells):
                title = None
            at = end
        return best or (None if title is None else Found(title, None, [])), at

    def _are_names(self, cells: list[str]) -> bool:
        known = {cell for cell in cells if cell.casefold() in self._known}
        if len(known) < 2:
            return False
        words = sum(cell_kind(cell) == WORD for cell in known)
        others = [cell_kind(cell) for cell in cells if cell not in known]
        return TIME not in others and words > 0 and others.count(NUMBER) < len(known)

    def _separator(self, line: bytes) -> str:
        return self._sep or max(" " + SEPARATORS, key=lambda s: s != " " and line.count(s.encode()))

    def _cells(self, line: bytes, sep: str = "") -> list[str]:
        text = line.decode(self._encoding, "replace").lstrip("\ufeff").removeprefix("# ")
        sep = sep or self._separator(line)
        parts = re.findall(rf'(?:^|{re.escape(sep)}) *("[^"]*"|[^{re.escape(sep)}]*)', text)
        return [clean_text(part.strip().strip('"')) for part in parts]


def _may_be_names(cells: list[str], known: set[str]) -> bool:
    """Whether these are words, of which one has been a name or could be the time's."""
    named = any(cell.casefold() in known or is_time_name(cell) for cell in cells)
    return named and _width(cells) > 1 and not _is_data(cells)


def _is_data(cells: list[str]) -> bool:
    kinds = list(map(cell_kind, cells))
    if TIME in kinds or kinds.count(NUMBER) >= max(1, kinds.count(WORD)):
        return True
    return any(re.fullmatch(r"-?\d[\d.,]{2,}", cell) for cell in cells)


def _width(cells: list[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell), default=0)
