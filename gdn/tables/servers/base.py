"""What the reader asks of a server."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import pandas as pd
import pyarrow as pa

from gdn.addresses import public
from gdn.errors import InputError
from gdn.tables.options import Options
from gdn.tables.periods import period_ends

LEAD_STEPS, SHORTEST_LEAD = 60, pd.Timedelta(hours=1)


@dataclass(frozen=True)
class Window:
    """The readings from `start` up to `end`, which is left out. None is an open end.

    An end has a zone if the user gave an offset or `timezone`. Otherwise it is in the server's own
    terms: UTC where times have a zone, and as written where they have none.
    """

    start: pd.Timestamp | None = None
    end: pd.Timestamp | None = None

    @classmethod
    def of(cls, options: Options) -> "Window":
        """The period that the user asked for."""
        return cls(*period_ends(options.start, options.end, options.timezone))

    @classmethod
    def around(cls, options: Options) -> "Window":
        """That period, with the readings that its first and last rows may be made of."""
        asked, step = cls.of(options), options.model_step or options.step or pd.Timedelta(0)
        lead = max(options.hold or step, LEAD_STEPS * step, SHORTEST_LEAD)
        return cls(asked.start and asked.start - lead, asked.end and asked.end + step)

    def in_utc(self) -> "Window":
        ends = (end and pd.to_datetime(end, utc=True) for end in (self.start, self.end))
        return Window(*ends)


class Server(ABC):
    """Raises `InputError` with one line, without its own name, for all that a user can mend."""

    def __init__(self, address: str, options: Options) -> None:
        self.name, self.options = public(address), options
        self.notes: list[str] = []
        self.units: dict[str, str] = {}
        self.secrets: list[str] = []

    @abstractmethod
    def read(self, window: Window, by: str | None = None) -> Generator[pa.Table, None, None]:
        """Blocks of bounded size with the same columns. `by` must be one of those."""

    def refusal(self, problem: str, detail: Any = "") -> InputError:
        """An error that quotes a library's or the server's own words, without any secret."""
        words = str(detail)
        for secret in sorted(filter(None, self.secrets), key=len, reverse=True):
            words = words.replace(secret, "***").replace(quote(secret, safe=""), "***")
        words = " ".join(words.split())[:300]
        return InputError(f"{problem}: {words}" if words else problem)
