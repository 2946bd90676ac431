"""The default score: many sensors above their usual energy, or one beyond its record."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from gdn.model.device import block_rows
from gdn.model.features import LEVEL
from gdn.scoring.calibration import Calibration
from gdn.scoring.channels import CHANNELS, VIEW_OF, Channels, ChannelState
from gdn.scoring.scorer import Scored
from gdn.scoring.settling import Settling
from gdn.scoring.wear import Wear
from gdn.scoring.yardsticks import Yardsticks
from gdn.signals.rows import Conditioned
from gdn.windows import Blocks, quantiles

# One entry for each channel.
UNUSUAL_WEIGHTS = np.array([0.41, 0.36, 0.15, 0.06, 0.018])
RECORD_WEIGHTS = np.array([4.13, 2.02, 0.0, 0.12, 0.012])
# The unusual part is scaled by SCALE / (its own alarm height in the history + EASE) ** POWER.
SCALE, EASE, POWER = 0.86, 2.37, 0.49
LONE_MARGIN = 0.3  # before that scaling
# The threshold's margin with 1,000 rows of history: fixed, and in medians of the unusual part.
MARGIN, MARGIN_MEDIANS = 0.84, 0.3


@dataclass
class EvidenceState:
    channels: ChannelState = field(default_factory=ChannelState)
    records: Blocks = field(default_factory=Blocks)
    unusual: Blocks = field(default_factory=Blocks)
    plant: Blocks = field(default_factory=Blocks)


@dataclass(frozen=True)
class EvidenceScorer:
    """docs/method.md gives the equations. Weights are [channels, sensors, 1], and 0 if unused."""

    yardsticks: Yardsticks
    unusual_weight: np.ndarray
    record_weight: np.ndarray
    calibration: Calibration
    sensor_peaks: np.ndarray  # [sensors, 1]: what its unusual part rarely passed in a block
    plant_median: float  # of the plant's unusual part in the history
    plant_peak: float  # the median of its highest value in each block
    lone_margin: float = LONE_MARGIN  # in the plant's part, one sensor counts for at most this
    lone: float = 0.74  # plus so many times the next one
    wear: Wear = field(default_factory=Wear.unused)
    channels: Channels = field(default_factory=Channels)
    settling: Settling = field(default_factory=Settling)
    most_unusual: float = 4.14
    leak: float = 0.013  # the slope just below the usual energy, which ranks the calm rows too
    leak_width: float = 1.5
    knee: float = 3.5  # the record part grows only as a logarithm beyond this
    record_settles: float = 1.1  # times its recent peaks
    unusual_settles: float = 1.48  # times how far its recent peaks lie above those of the history
    plant_settles: float = 1.62
    record_drift: float = 0.8  # the weights of what has settled, and of offsets, in the drift
    unusual_drift: float = 1.75
    offset_drift: float = 4.0
    drift_weight: float = 0.062  # of the sensors' drift in the score

    @classmethod
    def fit(
        cls,
        z: np.ndarray,
        restart: np.ndarray,
        normal: np.ndarray,
        used: np.ndarray,
        muted: np.ndarray,
    ) -> "EvidenceScorer":
        """From held-out errors in each sensor's `normal` rows; `used` is [views, sensors].

        `muted` sensors get yardsticks, but have no part in the threshold.
        """
        z *= normal
        channels, state, size = (
            Channels(),
            ChannelState(),
            block_rows(torch.device("cpu"), len(normal)),
        )
        blocks = [slice(start, start + size) for start in range(0, len(restart), size)]
        energy = np.empty((len(CHANNELS), *normal.shape), np.float32)
        for rows in blocks:
            energy[..., rows] = channels.step(state, z[..., rows], restart[rows])[0]
        yardsticks = Yardsticks.fit(energy, z, normal, channels.block_rows)
        scorer = cls.unscaled(yardsticks, used, Calibration.fit(np.zeros(1)))

        parts, records, settled = np.empty(normal.shape, np.float32), [], Blocks()
        for rows in blocks:
            parts[:, rows] = scorer._unusual(energy[..., rows])
            new, _ = scorer._records(settled, energy[..., rows], None)
            records.append(np.linalg.norm(new[~muted], axis=0))
        plant = scorer._plant(parts[~muted] if muted.any() else parts)
        scale = SCALE / (Calibration.fit(plant).height + EASE) ** POWER
        plant, starts = scale * plant, np.arange(0, len(plant), channels.block_rows)
        median, score = float(np.median(plant)), plant + scorer._damped(np.concatenate(records))
        # A graph chosen among many sensors on few rows flatters even the held-out errors.
        margin = (MARGIN + MARGIN_MEDIANS * median) * max(1, 2 * len(normal) / len(restart))
        widened, varies = yardsticks.widened(z), z[LEVEL].any(axis=1)
        rise = (widened.usual - yardsticks.usual)[LEVEL]
        return replace(
            scorer,
            yardsticks=widened,
            wear=Wear.fit(energy[LEVEL], rise, used[LEVEL] & varies & ~muted),
            unusual_weight=scorer.unusual_weight * np.float32(scale),
            calibration=Calibration.fit(score, margin),
            sensor_peaks=scale * quantiles(np.maximum.reduceat(parts, starts, axis=1), [0.9])[0],
            plant_median=median,
            plant_peak=float(np.median(np.maximum.reduceat(plant, starts))),
            lone_margin=scale * LONE_MARGIN,
        )

    @classmethod
    def unscaled(
        cls, yardsticks: Yardsticks, used: np.ndarray, calibration: Calibration
    ) -> "EvidenceScorer":
        """With the plain weights for the `used` [views, sensors]."""
        unusual, record = (
            (weights[:, None] * used[VIEW_OF])[..., None].astype(np.float32)
            for weights in (UNUSUAL_WEIGHTS, RECORD_WEIGHTS)
        )
        return cls(yardsticks, unusual, record, calibration, np.zeros_like(unusual[0]), 0.0, 0.0)

    @property
    def threshold(self) -> float:
        return self.calibration.threshold(self.calibration.budget)

    def forget(self, state: EvidenceState, sensors: np.ndarray, alone: bool) -> None:
        for past in (*vars(state.channels).values(), state.records, state.unusual):
            past.forget(sensors)
        state.plant = Blocks(rows=state.plant.rows, partial=np.zeros(())) if alone else state.plant

    def start(self) -> EvidenceState:
        return EvidenceState()

    def step(self, state: EvidenceState, z: np.ndarray, block: Conditioned) -> Scored:
        energy, offsets = self.channels.step(state.channels, z, block.restart)
        by_sensor = self._unusual(energy)
        records, drift = self._records(state.records, energy, block.frozen)
        sensors, beyond = offsets.beyond(self._offset_bar)
        drift = np.zeros_like(records) if drift is None else self.record_drift * drift
        drift[sensors] += self.offset_drift * beyond
        if block.unknown is not None:
            absent = block.unknown if block.frozen is None else block.unknown & ~block.frozen
            by_sensor[absent] = records[absent] = drift[absent] = 0

        score, (settled, own) = by_sensor.sum(axis=0, dtype=float), self._settled(state, by_sensor)
        lasting, new = self.unusual_drift * settled, by_sensor - (0 if own is None else own)
        lasts = None if own is None else self.unusual_drift * own
        # Each part is shared out among the sensors in proportion to their terms in it.
        if len(some := np.flatnonzero(records.any(axis=1))):
            new[some] += self._damped(records[some])
            records *= records
            squares = records.sum(axis=0, dtype=float)
            part = self._damped(np.sqrt(squares))
            by_sensor += records * (part / (squares + 1e-30)).astype(np.float32)
            score = score + part
        if drift.any():
            lasts = drift if lasts is None else lasts + drift
            total = drift.sum(axis=0, dtype=float)
            part = self.drift_weight * np.log1p(total)
            by_sensor += drift * (part / (total + 1e-30)).astype(np.float32)
            score, settled, lasting = score + part, settled + part, lasting + total
        worn = self.calibration.height * self.wear.heights(energy[LEVEL])
        return Scored(by_sensor, score, settled, np.maximum(lasting, worn), new, lasts)

    def _unusual(self, energy: np.ndarray) -> np.ndarray:
        excess = energy - self.yardsticks.usual
        excess.clip(-self.leak_width, self.most_unusual, out=excess)
        np.maximum(excess, excess * self.leak, out=excess)
        excess += self.leak * self.leak_width
        excess *= self.unusual_weight
        return excess.sum(axis=0)

    def _plant(self, unusual: np.ndarray) -> np.ndarray:
        """The sum over the sensors, in which no one sensor stands far out."""
        top = unusual.max(axis=0)
        second = (unusual * (unusual < top)).max(axis=0)
        excess = np.maximum(top - self.lone * second - self.lone_margin, 0)
        return unusual.sum(axis=0, dtype=float) - excess

    def _settled(
        self, state: EvidenceState, unusual: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """What has settled of the unusual part, in single sensors or the plant; and in each."""
        plant = self._plant(unusual)
        rise = self.plant_settles * (self.settling.peaks(state.plant, plant) - self.plant_peak)
        own = self.settling.part(state.unusual, unusual, self.unusual_settles, self.sensor_peaks)
        settled = np.minimum(rise, plant - self.plant_median)
        return np.maximum(settled, 0 if own is None else own.sum(axis=0, dtype=float)), own

    def _records(
        self, peaks: Blocks, energy: np.ndarray, frozen: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """How far each sensor is beyond its records: the new part, and the settled one."""
        bar, records = self.yardsticks.record, np.zeros(energy.shape[1:], np.float32)
        if len(some := np.flatnonzero((energy.max(axis=-1, keepdims=True) > bar).any(axis=0))):
            excess = np.maximum(energy[:, some] - bar[:, some], 0)
            records[some] = (excess * self.record_weight[:, some]).sum(axis=0)
        if frozen is not None:
            records[frozen & self.unusual_weight.any(axis=0)] = self._frozen_record
        settled = self.settling.part(peaks, records, self.record_settles)
        return records if settled is None else records - settled, settled

    def _damped(self, records: np.ndarray) -> np.ndarray:
        return self.knee * np.log1p(records / self.knee)

    @cached_property
    def _offset_bar(self) -> np.ndarray:
        used = self.unusual_weight[: LEVEL + 1 : LEVEL] > 0
        return np.where(used, self.yardsticks.offset, np.float32(np.inf))

    @cached_property
    def _frozen_record(self) -> float:
        """High enough to raise an alarm alone, at the default budget and far stricter ones."""
        strict = self.calibration.threshold(1000 * self.calibration.budget)
        return self.knee * np.expm1(min(1.2 * strict / self.knee, 30))
