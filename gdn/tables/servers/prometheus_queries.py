"""What gdn needs to know of a PromQL query. Judging it is left to the server."""

import re
from dataclasses import dataclass

LOOKBACK = 5 * 60_000  # milliseconds for which Prometheus takes a sample as the present value
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}
_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`"""
_MATCHERS = rf"""\{{(?:{_STRING}|[^{{}}"'`])*\}}"""
_NAME = r"[a-zA-Z_:][\w:.]*+"
_TOKEN = re.compile(
    rf"""{_STRING}
    | (?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)
    | (?:and|or|unless|atan2|bool|group_left|group_right|inf|nan)(?![\w:])
    | {_NAME}(?=\s*(?:\(|by\b|without\b))
    | (?P<period>\[[^\]]*\]|offset\b\s*-?\s*[\w.]+)
    | \d[\w.]*
    | (?P<selector>{_NAME}(?:\s*{_MATCHERS})?|{_MATCHERS})
    """,
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Query:
    text: str  # on one line, without comments
    selectors: list[str]
    behind: int  # its value at a time rests on samples at most so many milliseconds before
    ahead: int  # and after

    @classmethod
    def of(cls, written: str) -> "Query":
        text = re.sub(rf"({_STRING})|(?:#.*|\s)+", lambda found: found[1] or " ", written).strip()
        tokens = list(_TOKEN.finditer(text))
        periods = " ".join(token["period"] for token in tokens if token["period"])
        lengths = re.findall(r"(\d+\.?\d*)(ms|[smhdwy]|)", periods)
        reach = round(1000 * sum(float(count) * _UNITS[unit or "s"] for count, unit in lengths))
        selectors = [token["selector"] for token in tokens if token["selector"]]
        return cls(text, selectors, reach + LOOKBACK, reach * ("-" in periods))

    @property
    def is_raw(self) -> bool:
        """Whether it is a plain selector, whose samples can be had as they were stored."""
        return self.selectors == [self.text]
