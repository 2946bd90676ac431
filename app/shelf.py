"""A visitor's own models. They live in that visitor's session, and go only when removed."""

from dataclasses import dataclass, field
from itertools import count
from threading import Thread
from uuid import uuid4

import pandas as pd
import streamlit as st

from gdn import Detector
from gdn.app import address
from gdn.app.sources import FileSource
from gdn.app.training import Training

MOST_MODELS = 5


@dataclass(eq=False)
class OwnModel:
    name: str
    detector: Detector
    history: pd.DataFrame | None = None
    saved: bool = True  # whether the visitor has its file
    key: str = field(default_factory=lambda: uuid4().hex)


@dataclass
class Shelf:
    models: list[OwnModel] = field(default_factory=list)
    in_use: OwnModel | None = None  # the server's model too, once it has scored an upload
    source: FileSource | None = None  # what the pages show instead of the server's source
    training: Training | None = None
    ended: Training | None = None  # until the visitor has dealt with its outcome
    awaited: bool = False  # nothing else was chosen since the last training began
    _scored: FileSource | None = None  # only the last, as a result is far larger than a model
    _thread: Thread | None = None  # the last training's

    @property
    def full(self) -> bool:
        return len(self.models) + bool(self.training) >= MOST_MODELS

    @property
    def at_risk(self) -> bool:
        """Whether the end of this session would lose work."""
        return bool(self.training) or not all(model.saved for model in self.models)

    @property
    def fresh(self) -> OwnModel | None:
        """The model that the last training gave, until it is used or its notice is closed."""
        detector = self.ended and self.ended.detector
        return next((model for model in self.models if model.detector is detector), None)

    def train(self, name: str, detector: Detector, history: pd.DataFrame) -> None:
        if not self.training and not self.full:
            self.training = Training(name, detector, history, after=self._thread)
            self._thread, self.ended, self.awaited = self.training.thread, None, True

    def collect(self) -> None:
        """Take in a training that has ended."""
        if (training := self.training) and not training.running:
            self.training, self.ended = None, training
            if training.detector and not training.cancelled:
                self.add(OwnModel(training.name, training.detector, training.history, saved=False))

    def dismiss(self) -> None:
        self.ended = None

    def add(self, model: OwnModel) -> None:
        taken = {other.name for other in self.models}
        names = (f"{model.name} ({number})" if number > 1 else model.name for number in count(1))
        model.name = next(name for name in names if name not in taken)
        self.models.append(model)

    def remove(self, model: OwnModel) -> None:
        if model is self.in_use:
            self.use(None)
        if model is self.fresh:
            self.dismiss()
        if self._scored and self._scored.detector is model.detector:
            self._scored = None
        self.models = [other for other in self.models if other is not model]

    def use(self, model: OwnModel | None, scored: FileSource | None = None) -> None:
        """Have the pages show this model, with what it scored; None is the server's source."""
        self.in_use, self.source, self.awaited = model, None, False
        self._scored = scored or self._scored
        if model:
            has_rows = self._scored and self._scored.detector is model.detector
            self.source = self._scored if has_rows else FileSource(model.name, model.detector)
            if model is self.fresh:
                self.dismiss()
        address.put({key: None for key in address.KEYS if key not in ("zone", "asset")})


def own_shelf() -> Shelf:
    return st.session_state.setdefault("shelf", Shelf())
