"""The names of the page's controls, and the library's messages in those names."""

import re

from gdn.cli.reading import READING

# A visitor reads only what they upload, so the options that name a part of a server are left out.
FILE_OPTIONS = [option for option in READING if option.section.startswith("Reading")]
_TITLES = {
    "dayfirst": "Dates",
    "header": "Header line",
    "sep": "Separator",
    "decimal": "Decimal mark",
}
CONTROLS = {
    "--drop": "Sensors to leave out",
    "--input": "Inputs",
    "--normal": "Values that mean normal",
    "--faulty": "Values that mean faulty",
    "--warning": "Warning time",
}
_NO_CONTROL = {"--kind", "--placeholder", "--device", "--table", "--query", "--node"}


def option_title(name: str | None) -> str:
    """What the control of this reading option is called."""
    return _TITLES.get(str(name), str(name).replace("_", " ").capitalize())


_READING = {option.opts[0]: option_title(option.name) for option in FILE_OPTIONS}
_READING |= {"--day-first": "Dates: Day first", "--month-first": "Dates: Month first"}

# Users' text, as `repr` or `shlex.quote` writes it. An apostrophe inside a word opens nothing.
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_FLAG = r"(?<![^\s(])(?P<flag>--[a-z][a-z-]*)(?=[\s,;)]|\.?$|\.\s)"
_VALUE = r"(?: (?P<value>(?:none|multiplier|unit|\d\w*(?:\.\d\w*)?)\b|[,.](?=\s|$)))?"
_FOR_PYTHON = rf" \((?P<python>in Python, \w+=(?:{_QUOTED}|[^()])*|\w+=[^()]* in Python)\)"
_PARTS = re.compile(rf"{_QUOTED}|{_FOR_PYTHON}|{_FLAG}{_VALUE}")
_CLAUSES = re.compile(rf"(?:; |\. |^)(?:{_QUOTED}|(?!; |\. |\.$).)*", re.DOTALL)


def in_page_terms(text: object) -> str:
    """A message or note with each flag as its control's name, and users' quoted text as it is.

    Advice that only the command line or Python can follow is left out, which may leave nothing.
    """
    kept = _CLAUSES.sub(lambda m: "" if _flags(m[0]) & _NO_CONTROL else m[0], str(text))
    said = _PARTS.sub(_reworded, kept) if kept != "." else ""
    if _flags(kept) & _READING.keys():
        return f"{said.removesuffix('.')}. Reading options are on Data and model."
    return said


def sentence(text: object) -> str:
    """`in_page_terms`, with a full stop."""
    return in_page_terms(text).removesuffix(".") + "."


def _flags(text: str) -> set[str]:
    return {part["flag"] for part in _PARTS.finditer(text)}


def _reworded(part: re.Match[str]) -> str:
    if title := (_READING | CONTROLS).get(part["flag"]):
        return f"“{title}: {part['value']}”" if part["value"] else f"“{title}”"
    return "" if part["python"] else part[0]
