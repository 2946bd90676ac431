"""What a monitor asks of a source of readings."""

import logging
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

log = logging.getLogger("gdn.live")


@dataclass(frozen=True)
class Context:
    """What a source is told when the monitor starts."""

    sensors: pd.Index  # the model's, as text
    positions: dict[str, Any]  # as the last committed delivery left them
    store_id: str
    timed: bool  # whether the monitor has a step to put readings on
    store_path: Path | None = None  # resolved; it tells a store from its copies


@dataclass(frozen=True)
class Part:
    """Readings in their order of arrival.

    `named` is [rows, the model's sensors], and False where a message did not mention a sensor.
    None stands for whole rows. A named blank is a missing reading, and a sensor that is not named
    keeps its last one; but `wide` rows go by the rules of a wide table, whatever they name.
    """

    frame: pd.DataFrame
    named: np.ndarray | None = None
    wide: bool = False

    @classmethod
    def sparse(cls, frame: pd.DataFrame, sensors: pd.Index) -> "Part":
        """Rows in which each blank is a sensor that did not report."""
        return cls(frame, frame.reindex(columns=sensors).notna().to_numpy())


@dataclass
class Delivery:
    """What one poll brought. `positions` are committed with the rows; None removes one."""

    parts: list[Part] = field(default_factory=list)
    malformed: int = 0
    positions: dict[str, Any] = field(default_factory=dict)
    problem: str = ""  # why the latest malformed reading was skipped
    drained: bool = False  # it ends what was waiting, though more may keep coming

    def skip(self, count: int, problem: str) -> None:
        if count:
            self.malformed += count
            self.problem = problem


class Source:
    """A feed. The monitor opens it, polls it, and says when a delivery is safely stored."""

    name = "feed"  # shown and stored, so it holds no secret
    rereadable = True  # stopping on a feed that does not fit the model loses nothing
    exactly_once = False  # it never delivers a reading twice
    ended = False  # nothing more can come
    busy = False  # something is there, but cannot be delivered yet
    pause = 0.0  # seconds between deliveries that are normal for this feed, if known
    trouble = ""  # why nothing can come just now, in a few words

    def open(self, context: Context) -> None:
        """Get ready to go on from `context.positions`."""

    def poll(self) -> Delivery | None:
        """What has come since the last poll, up to a bounded amount. Never waits."""
        raise NotImplementedError

    def wait(self, seconds: float, stop: threading.Event) -> None:
        """Rest after a poll that brought nothing, for `seconds` at most."""
        stop.wait(seconds)

    def committed(self) -> None:
        """The last delivery is in the store."""

    def close(self) -> None:
        """Give up files and connections."""


class FrameSource(Source):
    """Frames from Python, one a poll."""

    def __init__(self, frames: Iterable[pd.DataFrame], name: str = "frames") -> None:
        self._frames, self.name = iter(frames), name

    def poll(self) -> Delivery | None:
        frame = next(self._frames, None)
        self.ended = frame is None
        return None if frame is None else Delivery([Part(frame)])
