"""The detector: fit it on normal history, then score new rows."""

import warnings
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from gdn.errors import InputError
from gdn.explain import describing
from gdn.explain.attention import attention_table
from gdn.files import PathLike, atomic_path
from gdn.fitted import Model
from gdn.fitting import fit_model
from gdn.model.features import Recent, by_node
from gdn.model.network import AttentionNetwork
from gdn.progress import progress_bar
from gdn.result import Result
from gdn.settings import Keywords, for_each_sensor, tolerances
from gdn.signals.columns import as_frame
from gdn.signals.conditioning import SignalState
from gdn.signals.conditions import Condition
from gdn.signals.rows import Rows
from gdn.signals.timeline import Clock, Periods, run_starts, within
from gdn.storage.models import read_model, write_model
from gdn.stream import Stream
from gdn.tables.periods import locate_period

if TYPE_CHECKING:
    from plotly.graph_objects import Figure
    from torch import Tensor
    from torch_geometric.data import Data

LARGEST_FILE = 2**31


class Detector(Keywords, BaseEstimator):
    """Learns which sensors depend on which, and flags rows that depart from that.

    `false_alarm_every`, `off_when`, `mute`, `tolerance`, `display_names` and `groups` also take
    effect when set after `fit`.

    Parameters
    ----------
    network : "default", "paper", "gat", "gatv2" or "gcn"
        "paper" is GDN as published; the last three are that with PyG's own layer.
    false_alarm_every : duration such as "7d", or a number of rows
        The false-alarm budget. None is 4,000 rows, or the published networks' own threshold.
    inputs : names
        Setpoints, weather and the like: they inform the estimates but never alarm.
    mute : names
        Sensors to ignore, until they are taken off this list.
    drop : names
        Columns to leave out of the model.
    kinds : {name: "number", "on/off", "counter", "angle" or "states"}
    placeholders : {name: numbers that stand for no reading}
        These two overrule what `fit` decides. A column that is given a kind is a sensor.
    tolerance : {name: number}
        In the sensor's units. Only the part of a departure that lies beyond it is scored.
    display_names, groups : {name: text}
        What sentences call a sensor, and the part of the plant that tables list it under.
    exclude_when : text, as `off_when`
        Rows where it holds are left out of training, and scored like any other.
    off_when : text such as "pump_speed < 5"
        Rows where it holds are left out of training, and get the status ``off``.
    allow_edges, require_edges, forbid_edges : (source, target) pairs
        With `allow_edges`, only those edges are candidates. "*" stands for every sensor.
    neighbours : int
        Edges into each sensor. None is 10, or for the published networks 5 to 15.
    heads, concat : int, bool
        Attention heads, and whether they are concatenated or averaged.
    weights : "attention" or "uniform"
    views : any of "peer", "forecast" and "level"
        These two switch parts of the default network off, to see what each adds.
    dimensions, epochs, patience : int
        The size of an embedding, the most epochs, and the epochs without gain that end training.
    device : "auto", "cpu", "cuda" or "cuda:N"
    random_state : int or None

    Examples
    --------
    >>> from gdn import Detector, data, read_table
    >>> detector = Detector().fit(read_table(data.HISTORY))
    >>> result = detector.detect(read_table(data.RECENT))
    >>> list(result.scores.columns)
    ['score', 'threshold', 'status', 'top_sensor']
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        exclude: Periods | None = None,
        progress: Callable[[float], None] | bool | None = None,
    ) -> "Detector":
        """Learn normal operation from a frame, an array, or a list of them. `y` is never used.

        `exclude` lists (start, end) periods to leave out. `progress` is called with the share
        done; by default a bar shows on a terminal once fitting has taken a second.
        """
        several = isinstance(X, list | tuple) and all(np.ndim(part) == 2 for part in X)
        frames = [as_frame(part) for part in (X if several else [X])]
        with progress_bar("fitting", progress) as report:
            self.model_ = fit_model(frames, self, exclude, report)
        return self

    def detect(self, X: Any, *, maintenance: Periods | None = None) -> Result:
        """Score each row from itself and the rows before it.

        Rows within the (start, end) periods of `maintenance` get the status ``off``.
        """
        result = self.stream().update(X, maintenance=maintenance)
        for note in result.notes:
            warnings.warn(note, stacklevel=2)
        return result

    def decision_function(self, X: Any) -> np.ndarray:
        """Each row's score: higher is more anomalous, and NaN where there is none."""
        return self.detect(X).scores["score"].to_numpy(copy=True)

    def predict(self, X: Any) -> np.ndarray:
        """1 for each row in alarm, else 0."""
        return (self.detect(X).scores["status"] == "alarm").to_numpy(int)

    def stream(self, state: bytes | None = None) -> Stream:
        """A new stream, or one that goes on from `Stream.state`."""
        model = self._chosen
        rule, muted = (
            model.alarm_rule(self.false_alarm_every),
            model.columns.mask(self.mute, "mute"),
        )
        return Stream(model, rule, Condition.parse(self.off_when, model.columns), muted, state)

    def attention(
        self,
        X: Any,
        *,
        view: str = "peer",
        head: int | None = None,
        targets: Iterable[Hashable] | None = None,
        start: Any = None,
        end: Any = None,
        every: int = 1,
        maintenance: Periods | None = None,
    ) -> pd.DataFrame:
        """time, source, target, attention and contribution, for each row and edge.

        `view` is "peer" or "forecast"; heads are averaged unless `head` picks one. Only the edges
        into `targets`, and every so many rows from label `start` to `end`, are computed. In the
        peer view, a target's contributions and its `baseline_` add up to its expected value.
        """
        model, frame = self._model, as_frame(X)
        if not isinstance(every, int | np.integer) or every < 1:
            raise InputError(f"every must be a whole number of rows from 1, not {every!r}")
        period = locate_period(frame.index, start, end)
        frame = frame.iloc[: period.stop]
        running, labels, off = self._running(frame, within(frame.index, maintenance))
        shown, columns = np.zeros(len(off), bool), model.columns
        shown[period.start :: every] = True
        return attention_table(
            model,
            running,
            labels,
            np.flatnonzero(shown[~off]),
            columns.mask(self.mute, "mute"),
            np.array(columns.locate(columns.names if targets is None else targets, "targets"), int),
            view,
            head,
        )

    def node_features(self, X: Any) -> "Tensor":
        """What `gdn.model.conv.SensorConv` reads for the rows that are not off."""
        model, running = self._model, self._running(as_frame(X))[0]
        if not isinstance(model.network, AttentionNetwork) or not len(running.restart):
            raise InputError("node features need the default network, and a row that is not off")
        block = model.signals.condition(
            SignalState(), running, model.columns.mask(self.mute, "mute")
        )
        return by_node(model.network.features.table(Recent(), block, model.network.device))

    def encode(self, X: Any) -> pd.DataFrame:
        """The model's sensors as numbers: state words coded as in training, placeholders NaN."""
        columns, frame = self._model.columns, as_frame(X)
        return pd.DataFrame(columns.select(frame)[0].T, frame.index, columns.index, float)

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which appears whole or not at all."""
        with atomic_path(path) as scratch:
            scratch.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: PathLike, *, device: str = "auto") -> "Detector":
        """Read a model file. Nothing in it is run as code."""
        try:
            if Path(path).stat().st_size > LARGEST_FILE:
                raise InputError(f"{path} is not a gdn model: it is far larger than any")
            data = Path(path).read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        return cls.from_bytes(data, device=device, name=str(path))

    def to_bytes(self) -> bytes:
        """The contents of the model file."""
        keywords = {name: value for name, value in self.get_params().items() if name != "device"}
        return write_model(self._model, keywords)

    @classmethod
    def from_bytes(cls, data: bytes, *, device: str = "auto", name: str = "the file") -> "Detector":
        """The inverse of `to_bytes`. Errors call the data by `name`."""
        model, keywords = read_model(data, device, name)
        detector = cls(**keywords, device=device)
        detector.model_ = model
        return detector

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the model as its file, so that one from a GPU opens on a machine without one."""
        state = dict(super().__getstate__())
        if model := state.pop("model_", None):
            state["model_"] = write_model(model, {}), model.network.device.type
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "model_" in state:
            data, device = state["model_"]
            self.model_ = read_model(data, "cpu" if device == "cpu" else "auto", "the pickle")[0]

    @property
    def sensors_(self) -> list[Hashable]:
        """The names of the sensors."""
        return list(self._model.columns.names)

    @property
    def n_features_in_(self) -> int:
        return len(self._model.columns.names)

    @property
    def left_out_(self) -> dict[str, str]:
        """The columns of the history that are not sensors, each with the reason."""
        return dict(self._model.columns.left_out)

    @property
    def step_(self) -> pd.Timedelta | None:
        """The time between rows in the history, if it had times."""
        return self._model.timeline.step

    @property
    def threshold_(self) -> float:
        """The score that raises an alarm, before any drift lifts it."""
        return self._model.alarm_rule(self.false_alarm_every).threshold

    @property
    def fingerprint_(self) -> str:
        """Identifies the fitted model. A stream's state opens only with the same one."""
        return self._model.fingerprint

    @property
    def graph_(self) -> pd.DataFrame:
        """source, target and weight, the edge's mean attention; strongest first in each target."""
        return describing.graph(self._model)

    @property
    def embeddings_(self) -> pd.DataFrame:
        """A vector for each sensor; related sensors lie close."""
        model = self._model
        return pd.DataFrame(model.network.outline.embedding, model.columns.index.rename("sensor"))

    @property
    def sensor_info_(self) -> pd.DataFrame:
        """By sensor: what it is, how well it is known, and the smallest offsets that would show."""
        model, chosen = self._model, self._chosen
        rule, muted = (
            model.alarm_rule(self.false_alarm_every),
            model.columns.mask(self.mute, "mute"),
        )
        groups = for_each_sensor(self, "groups", model.columns, "")
        return describing.sensor_info(chosen, muted, model.sight.smallest(rule), groups)

    @property
    def faults_(self) -> pd.DataFrame:
        """start, end and sensors of the stretches of the history that `fit` took for faults."""
        return describing.faults(self._model)

    @property
    def baseline_(self) -> pd.Series:
        """The part of each expected value that no edge gives. A counter adds its last total."""
        model = self._model
        baseline = model.network.outline.baseline * model.signals.spread + model.signals.centre
        return pd.Series(baseline, model.columns.index.rename("sensor"), name="baseline")

    @property
    def notes_(self) -> list[str]:
        """What `fit` used, left out and learned, in a few sentences."""
        return describing.notes(self._model, self.sensor_info_, self.false_alarm_every)

    def to_pyg(self) -> "Data":
        """The graph as PyG `Data`: embeddings `x`, `edge_index`, `edge_weight` and `names`."""
        return describing.to_pyg(self._model)

    def plot_graph(self) -> "Figure":
        """The sensor graph, with wider edges for more attention."""
        from gdn.charts import plot_graph

        return plot_graph(self.graph_)

    def plot_curve(self, source: Hashable, target: Hashable, X: Any = None) -> "Figure":
        """The curve learned along an edge, over the history's scatter, with the rows of `X`."""
        from gdn.charts import plot_curve
        from gdn.explain.curves import learned_curve

        scored = None
        if X is not None:
            result = self.detect(X)
            scored = result.readings, result.expected, result.expected_high
        return plot_curve(learned_curve(self._chosen, source, target, scored))

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError("this Detector is not fitted; call fit or Detector.load first")
        return self.model_

    @property
    def _chosen(self) -> Model:
        """The model with what the user may have changed since it was fitted."""
        model = self._model
        if not (self.tolerance or self.display_names):
            return model
        tolerance, shown = (
            tolerances(self, model.columns),
            for_each_sensor(self, "display_names", model.columns, ""),
        )
        titles = [
            str(title or name) for title, name in zip(shown, model.columns.names, strict=True)
        ]
        return replace(model, tolerance=tolerance if tolerance.any() else None, titles=titles)

    def _running(
        self, frame: pd.DataFrame, stopped: np.ndarray | bool = False, clock: Clock | None = None
    ) -> tuple[Rows, pd.Index, np.ndarray]:
        """The rows that are not off or `stopped`, their labels, and which rows are."""
        model = self._model
        values = model.columns.select(frame)[0]
        off = Condition.parse(self.off_when, model.columns).holds(values) | stopped
        begins = [place for place in run_starts(frame) if place >= 0]
        running = model.timeline.running(clock or Clock(), values, frame.index, off, begins)
        return running, frame.index[~off], off
