"""Numbers as people write them: decimal commas, thousands separators, units."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_SPACES = " \u00a0\u202f\u2009"
_GROUP_MARKS = f"['’{_SPACES}]"
_DIGITS = rf"(?:\d|{_GROUP_MARKS}\d{{3}}|[.,]\d)+\.?"
# A letter or a sign such as °. The class \pL says it better, but takes milliseconds to compile.
_UNIT_START = "[A-Za-z%$\u00a1-\u03ff\u0400-\u04ff‰€\u2100-\u214f\u3000-\ud7ff]"
_UNIT = rf"(?:{_UNIT_START}\S{{0,15}}(?: [A-Za-z]{{1,4}}(?:/[a-z]{{1,3}})?)?|1?/[A-Za-z]+)"
_WRITTEN = (
    rf"^'?(?P<sign>[+\-−–(]?)[$€£]?(?P<digits>{_DIGITS})(?P<power>[eE][+-]?\d+)?(?P<after>[-)]?)"
    rf"[\s{_SPACES}]*(?P<unit>{_UNIT})?$"
)
_SWAP_MARKS = bytes.maketrans(b".,", b",.")


def text_parts(text: pa.Array) -> tuple[np.ndarray, pa.Buffer]:
    """Where each cell of a string array starts and the last one ends, and their bytes."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return bounds, data or pa.py_buffer(b"")


def text_bytes(text: pa.Array) -> bytes:
    """All cells run together, for a quick search."""
    bounds, data = text_parts(text)
    return data[bounds[0] : bounds[-1]].to_pybytes()


def may_have_marks(text: pa.Array) -> bool:
    """Whether these cells might say something about the decimal mark besides 1.5."""
    if try_cast(text, pa.float64()) is not None:
        return False
    return pc.match_substring_regex(text, r",|\.\d{3}\.").true_count > 0


def try_cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """`text` as `kind`, or None if a cell does not fit."""
    try:
        text[:64].cast(kind)  # a cast is slow to fail on many cells
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def to_floats(numbers: pa.Array, writable: bool = True) -> np.ndarray:
    """An array with NaN for nulls."""
    return numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=writable)


def parse_numbers(text: pa.Array, decimal: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The number in each cell, NaN where there is none, and the rows that hold each unit.

    `decimal` settles only forms such as 1,234; a cell such as 1,5 or 1.234,5 speaks for itself.
    """
    if decimal == ",":
        text = _swap_marks(text)
    if (numbers := try_cast(text, pa.float64())) is not None:
        return to_floats(numbers), {}
    numbers, plain = _cast_numerals(text)
    if numbers is None:
        text = pc.ascii_trim_whitespace(text)
        numbers, plain = _cast_numerals(text)
    if numbers is None:
        plain = pc.match_substring_regex(text, _PLAIN)
        numbers = pc.if_else(plain, text, None)
    values = to_floats(numbers)
    rows = pc.indices_nonzero(pc.and_not(text.is_valid(), plain)).to_numpy()
    if not len(rows):
        return values, {}
    others = text.take(rows).dictionary_encode()
    if (
        not re.search(r"\d", " ".join(others.dictionary[:100].to_pylist()))
        and len(others.dictionary) <= 100
    ):
        return values, {}
    written, units = _parse_written(others.dictionary)
    codes = others.indices.to_numpy()
    values[rows] = written[codes]
    unit_codes = units.indices.fill_null(-1).to_numpy()[codes]
    commonest = np.argsort(-np.bincount(unit_codes + 1)[1:], kind="stable")
    values[rows[np.isin(unit_codes, commonest[20:])]] = np.nan  # so many units are none
    names = units.dictionary.to_pylist()
    return values, {names[code]: rows[unit_codes == code] for code in commonest[:20]}


def decimal_evidence(texts: list[pa.Array]) -> Iterator[tuple[str | None, str | None]]:
    """For each column, the decimal mark that it proves, and failing that a cell such as 1,234."""
    # All at once, because the patterns take longer to compile than to match.
    joined = pc.ascii_trim_whitespace(pa.concat_arrays([pa.array([], pa.string()), *texts]))
    digits = pc.struct_field(pc.extract_regex(joined, _WRITTEN), "digits")
    proofs = {}
    for mark, other in (".,", ",."):
        proof = (
            rf"^(0?|\d{{4,}})\{mark}\d+$|^\d+\{mark}(\d\d?|\d{{4,}})$"
            rf"|(\{other}|{_GROUP_MARKS})\d{{3}}\{mark}|\{other}\d+\{other}\d{{3}}$"
        )
        proofs[mark] = pc.match_substring_regex(digits, proof)
    for start, end in pairwise(accumulate(map(len, texts), initial=0)):
        votes = {mark: found[start:end].true_count for mark, found in proofs.items()}
        if any(votes.values()):
            yield max(votes, key=votes.__getitem__), None
        else:
            doubtful = digits[start:end].filter(pc.match_substring(digits[start:end], ","))
            yield None, doubtful[0].as_py() if len(doubtful) else None


def _cast_numerals(text: pa.Array) -> tuple[pa.Array | None, pa.Array]:
    """The cells that end in a digit as numbers, if all are; far quicker than a pattern."""
    bounds, data = text_parts(text)
    ends = np.frombuffer(data or b" ", np.uint8).take(bounds[1:] - 1, mode="clip")
    numerals = pa.array((ends - ord("0") < 10) & (bounds[1:] > bounds[:-1]))
    if text.null_count:
        numerals = pc.and_(numerals, text.is_valid())
    masked = pa.StringArray.from_buffers(
        len(text), pa.py_buffer(bounds), data, numerals.buffers()[1]
    )
    # Padded numbers and those such as "5." end otherwise, and would take the slow way one by one.
    usual = numerals.true_count >= 0.5 * (len(text) - text.null_count)
    return try_cast(masked, pa.float64()) if usual else None, numerals


def _swap_marks(text: pa.Array) -> pa.Array:
    bounds, swapped = text_parts(text)[0], text_bytes(text).translate(_SWAP_MARKS)
    valid = text.is_valid().buffers()[1] if text.null_count else None
    return pa.StringArray.from_buffers(
        len(text), pa.py_buffer(bounds - bounds[0]), pa.py_buffer(swapped), valid
    )


def _parse_written(text: pa.Array) -> tuple[np.ndarray, pa.DictionaryArray]:
    if (wide := pc.match_substring_regex(text, "[０-９]")).true_count:
        text = pc.if_else(wide, pc.utf8_normalize(text, "NFKC"), text)
    sign, digits, power, after, unit = pc.extract_regex(
        pc.ascii_trim_whitespace(text), _WRITTEN
    ).flatten()
    digits = pc.replace_substring_regex(digits, _GROUP_MARKS, "")
    grouped = pc.and_(
        pc.match_substring_regex(digits, r"^[1-9]\d{0,2}(,\d\d)*(,\d{3})+(\.\d*)?$"),
        pc.equal(power, ""),
    )
    swapped = pc.match_substring_regex(digits, r"^\d*,\d+$|^[1-9]\d{0,2}(\.\d{3})+(\.\d{3}|,\d+)$")
    digits = pc.if_else(pc.and_not(swapped, grouped), _swap_marks(digits), digits)
    digits = pc.if_else(pc.or_(swapped, grouped), pc.replace_substring(digits, ",", ""), digits)
    digits = pc.binary_join_element_wise(digits, power, "")
    valid = pc.match_substring_regex(digits, _PLAIN)
    values = to_floats(pc.if_else(valid, digits, None))
    negative = pc.or_(pc.is_in(sign, pa.array(list("-−–("))), pc.equal(after, "-"))
    values[negative.fill_null(False).to_numpy(zero_copy_only=False)] *= -1
    return values, pc.if_else(
        pc.and_(valid, pc.not_equal(unit, "")), unit, None
    ).dictionary_encode()
