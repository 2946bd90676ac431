"""Standardised errors to the energies that the score compares with each sensor's history."""

from dataclasses import dataclass, field

import numpy as np

from gdn.model.features import FORECAST, LEVEL, PEER
from gdn.windows import Blocks, Tail, window_means

# The first three are the views' mean squares; the others are squared means of the peer error.
CHANNELS = ("peer", "forecast", "level", "shift", "slow shift")
VIEW_OF = [PEER, FORECAST, LEVEL, PEER, PEER]
SHIFT, SLOW_SHIFT = 3, 4


@dataclass
class ChannelState:
    means: Blocks = field(default_factory=Blocks)
    squares: Tail = field(default_factory=Tail)
    errors: Tail = field(default_factory=Tail)
    signed: Tail = field(default_factory=Tail)


@dataclass(frozen=True)
class Channels:
    """The windows over which errors add up. Each lets go soon after its error does."""

    block_rows: int = 64
    baseline_blocks: int = 13  # the peer error's baseline is the median of so many block means
    offset_blocks: int = 3  # and an offset counts as lasting if it holds in most of these
    largest: float = 60.0  # a peer or forecast error beyond this is no more telling
    rows: int = 16
    decay: float = 0.92
    release: float = 2.0  # an energy never exceeds this many times that of
    release_rows: tuple[int, ...] = (2, 4, 4)  # so many last rows, for each view
    slow_rows: int = 128
    slow_largest: float = 8.0
    follow: float = 2.0  # a longer mean never exceeds this many times the next shorter one
    least: float = 0.05

    def step(
        self, state: ChannelState, z: np.ndarray, restart: np.ndarray
    ) -> tuple[np.ndarray, "Offsets"]:
        """Log energies [channels, sensors, rows], and the offsets of the peer and level views."""
        (baseline, offset), lengths = state.means.medians(
            z[::LEVEL], np.add, self.block_rows, self.baseline_blocks, self.offset_blocks
        )
        # Of the error and the error less its baseline, the smaller: a repair is not a new fault.
        change = z[PEER] - (baseline[PEER] / self.block_rows).repeat(lengths, axis=-1)
        change = np.where(np.abs(change) < np.abs(z[PEER]), change, z[PEER])
        change.clip(-self.largest, self.largest, out=change)

        squares = z * z
        np.multiply(change, change, out=squares[PEER])
        np.minimum(squares[FORECAST], self.largest**2, out=squares[FORECAST])
        energy = np.empty((len(CHANNELS), *change.shape), np.float32)
        series, at = state.squares.before(squares, restart, self.rows - 1, neutral=0)
        for view, rows in enumerate(self.release_rows):
            latest, whole = window_means(series[view], (rows, self.rows), self.decay)
            latest *= self.release
            energy[view] = np.minimum(whole, latest, out=whole)[:, at]

        series, at = state.errors.before(change, restart, self.slow_rows - 1, neutral=0)
        recent = series[:, self.slow_rows - self.rows :]
        shift = window_means(recent, (self.rows,), self.decay)[0][:, at]
        series.clip(-self.slow_largest, self.slow_largest, out=series)
        slow = _followed(window_means(series, (self.slow_rows,))[0][:, at], shift, self.follow)
        np.minimum(shift * shift, self.follow**2 * energy[PEER], out=energy[SHIFT])
        np.multiply(slow, slow, out=energy[SLOW_SHIFT])
        energy += self.least
        signed = state.signed.before(z[::LEVEL], restart, self.rows - 1, neutral=0)
        return np.log(energy, out=energy), Offsets(self, offset / self.block_rows, lengths, *signed)


@dataclass(frozen=True)
class Offsets:
    """The errors that have lasted, worked out row by row only where they are large."""

    channels: Channels
    by_block: np.ndarray  # [2, sensors, blocks]
    lengths: np.ndarray
    errors: np.ndarray
    positions: slice | np.ndarray

    def beyond(self, bar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sensors with an offset over `bar` [2, sensors, 1], and log(offset / bar)₊ by row."""
        sensors = np.flatnonzero((np.abs(self.by_block) > bar).any(axis=(0, 2)))
        if not len(sensors):
            return sensors, np.empty((0, self.lengths.sum()), np.float32)
        channels = self.channels
        now = window_means(self.errors[:, sensors], (channels.rows,), channels.decay)[0]
        offset = self.by_block[:, sensors].repeat(self.lengths, axis=-1)
        size = _followed(offset, now[..., self.positions], channels.follow)
        return sensors, np.log(np.maximum(size / bar[:, sensors], 1)).sum(axis=0)


def _followed(slow: np.ndarray, fast: np.ndarray, follow: float) -> np.ndarray:
    """The size of `slow`, up to `follow` times how far `fast` lies to the same side."""
    reach = fast * np.sign(slow)
    reach *= follow
    return np.minimum(np.abs(slow), np.maximum(reach, 0, out=reach), out=reach)
