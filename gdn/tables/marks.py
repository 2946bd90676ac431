"""Quality marks: which of them reject a reading.

OPC DA puts its verdict in the low byte (below 64 is bad, 192 good), and OPC UA in the top bit of
32. So most codes speak for themselves, but 0 is bad in DA and good in UA, and 1 is either in the
many home-made schemes. Uncertain readings are kept.
"""

import re
from collections.abc import Iterable

from gdn.errors import InputError
from gdn.phrases import listing

DA, UA = "opc-da", "opc-ua"

_KEPT = re.compile(r"(?i)good|uncertain|no ?(error|fail)")
_BAD = re.compile(
    r"(?i)bad|invalid|fail|error|time ?out|stale|offline|disconn|not.?(conn|good|ok|valid)"
    r"|out.?of.?serv|no.?data|schlecht|ungültig|^(false|no|nok|falsch|faux)$"
)
_HEX = re.compile(r"(?i)(?:0x|16#|&h)([\da-f]{1,8})|([048][\da-f]{3}0[0-7]00|(?:00)?[cd]\d)")
_DECIMAL = re.compile(r"(?i)[+-]?\d{1,10}([.,]\d+)?(e\+?\d\d?)?")
_FIRST_UA = 0x002D0000  # the least UA code but Good; DA historians set flags below it
_UA_BAD = 0x80000000
_DA_KEPT = frozenset((64, 68, 80, 84, 88, 192, 216))  # less their two limit bits
_DA_BAD = range(4, 36)


def is_bad(mark: object) -> bool:
    """Whether one mark, with no others to compare, rejects its reading. A bare 0 or 1 does not.

    >>> [is_bad(mark) for mark in ("Good", False, 192, 24, "0x80310000", -2147483648.0, 0)]
    [False, True, False, True, True, True, False]
    """
    code = _code(mark)
    if isinstance(code, str):
        return not _KEPT.match(code) and _BAD.search(code) is not None
    return not _is_doubtful(code) and _rejects(code)


class Quality:
    """The marks of one source, which together say what its 0 means.

    `good` is "opc-da", "opc-ua" or the good marks with commas between. A `growing` source may
    show its scheme late; what was judged before then stays as it was. A `flag` is a column named
    like "valid", whose 0 is bad.
    """

    def __init__(self, good: str | None = None, growing: bool = False, flag: bool = False) -> None:
        self._flag = flag
        self._growing = growing
        self._given = good.strip().lower() if good else None
        self._codes: set[int] = set()
        self._schemes: set[str] = set()
        self._kept: set[int] = set()

    @property
    def is_settled(self) -> bool:
        """Whether further marks are unlikely to change what those so far mean."""
        return bool(self._given or self._flag or self._schemes or not self._codes)

    def learn(self, marks: Iterable[object]) -> None:
        """Take note of marks before the source is judged, or judged again."""
        self._kept.clear()
        self._note(marks)

    def _note(self, marks: Iterable[object]) -> None:
        codes = {code for code in map(_code, marks) if isinstance(code, int)} - self._codes
        self._codes |= codes
        self._schemes |= {scheme for code in codes if (scheme := _scheme(code))}

    def are_bad(self, marks: list[object]) -> list[bool]:
        """Whether each mark rejects its reading, by all marks so far."""
        if self._given:
            return [self._is_bad_as_given(mark) for mark in marks]
        self._note(marks)
        if not self._growing and any(map(self._is_bad_code, self._kept)):
            raise self._question()
        verdicts = []
        for mark, code in zip(marks, map(_code, marks), strict=True):
            verdicts.append(is_bad(mark) if isinstance(code, str) else self._is_bad_code(code))
            if isinstance(code, int) and not verdicts[-1]:
                self._kept.add(code)
        return verdicts

    def _is_bad_as_given(self, mark: object) -> bool:
        code = _code(mark)
        if self._given not in (DA, UA):
            return code != "" and code not in map(_code, str(self._given).split(","))
        if isinstance(code, str):
            return is_bad(mark)
        return code >= _UA_BAD if self._given == UA else code >= _UA_BAD or code & 0xFF < 64

    def _is_bad_code(self, code: int) -> bool:
        if not _is_doubtful(code):
            return _rejects(code)
        if self._flag:
            return code == 0
        if len(self._schemes) == 1:
            return DA in self._schemes
        if len(self._codes) == 1:  # a mark that never changes says nothing
            return False
        if self._growing and all(other == 0 or other in _DA_BAD for other in self._codes):
            return True  # a DA server that has not reached its device yet
        raise self._question()

    def _question(self) -> InputError:
        return InputError(
            f"cannot tell which of the quality codes {listing(list(map(str, sorted(self._codes))))}"
            f" are good; give --good-quality with the good codes, {DA} or {UA}, "
            "or --quality-column none"
        )


def _code(mark: object) -> int | str:
    """A mark as an unsigned number, or else as lower-case words."""
    text = "" if mark is None else str(mark).strip().lower()
    if found := _HEX.fullmatch(text):
        return int(found[1] or found[2], 16)
    if _DECIMAL.fullmatch(text):
        number = round(float(text.replace(",", ".")))
        return number & (0xFFFF if -0x8000 <= number < 0 else 0xFFFFFFFF)
    return text


def _is_doubtful(code: int) -> bool:
    """Whether a code is bad in DA, but good in UA (with its info bits) or in a scheme of ranks."""
    return code < 4 or (0x400 <= code < 0x800 and code & 0x60 == 0)


def _rejects(code: int) -> bool:
    if code >= _FIRST_UA:
        return code >= _UA_BAD
    return code < 64 if code < 256 else code & 0xFC not in _DA_KEPT


def _scheme(code: int) -> str | None:
    """The scheme that a code proves."""
    if code >= _FIRST_UA:
        return UA
    return None if _is_doubtful(code) or _rejects(code) else DA
