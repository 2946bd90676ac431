"""What one cell of text is, and its clean spelling."""

import re
import unicodedata
from functools import lru_cache

from gdn.tables.dates import is_clock, is_date
from gdn.tables.writing import FORMULA

EMPTY, NUMBER, TIME, WORD = "empty", "number", "time", "word"
_NUMBER = re.compile(r"'?[+\-−(]?[$€£]?[.,]?\d[\d.,'’ \u00a0\u202f]*([eE][+-]?\d+)?[-)]?")
_MEASURE = re.compile(_NUMBER.pattern + r"(?<![-)])[^\W\d_]?[°%‰]?[^\s\d_:-]{0,8}\d?(/\w+)?")
# Other words among numbers are missing too. These are never a state, even in a column of words.
_STATUS = re.compile(
    r"[\W_]*|#.*|[+-]?(nan|inf|infinity)|n[/.]?a\.?|<na>|nat|null|nil|undefined|unknown"
    r"|unavailable|missing|invalid|no ?(data|value|sample|result|signal)|bad\b.*|.*time ?out"
    r"|comm(s|unication)? ?fail.*|not connect.*|scan off|intf shut|pt created|calc failed"
    r"|(over|under) ?range|out of range|\[-?\d+\].*",
    re.IGNORECASE,
)
# Byte-order marks, zero-width spaces, and control codes that would act on a terminal.
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\ufeff\u200b\x00-\x08\x0e-\x1f\x7f-\x9f]")


def is_status(cell: str) -> bool:
    """Whether a cell is empty or says that there is no reading."""
    return _STATUS.fullmatch(cell) is not None


def clean_text(cell: str) -> str:
    """A name or word with plain single spaces, and without a spreadsheet's guard apostrophe."""
    cell = " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)).split())
    return cell[1:] if re.match("'" + FORMULA, cell) else cell


@lru_cache(maxsize=4096)
def cell_kind(cell: str) -> str:
    """What a cell looks like."""
    cell = cell.strip()
    if len(cell) > 60:
        return WORD
    if is_status(cell):
        return EMPTY
    if re.fullmatch(r"[+-]?\d*[.,]?\d+", cell):
        return NUMBER
    if is_clock(cell) or is_date(cell):
        return TIME
    return NUMBER if _MEASURE.fullmatch(cell) or cell.lower() in ("true", "false") else WORD
