"""The default score and its statuses in plain loops, written from docs/method.md."""

from math import hypot, log, log1p
from statistics import median

import numpy as np


def recent_mean(series, row, first, rows, decay=1):
    """The mean of `rows` rows up to `row`; those before the window's `first` row count as 0."""
    ages = range(min(rows, row - first + 1))
    return sum(decay**age * series[row - age] for age in ages) / sum(decay**n for n in range(rows))


def block_median(series, row, size, blocks, figure):
    """The median `figure` of the whole blocks before the row's own; 0 before the stream."""
    numbers = range(row // size - blocks, row // size)
    return median(figure(series[n * size : (n + 1) * size]) if n >= 0 else 0 for n in numbers)


def followed(slow, fast, follow):
    return min(abs(slow), max(follow * fast * np.sign(slow), 0))


def energies(c, z, firsts):
    """One sensor's five log energies and two offsets by row, from its errors [views, rows]."""
    change = []
    for row, error in enumerate(z[0]):
        baseline = block_median(z[0], row, c.block_rows, c.baseline_blocks, np.mean)
        change.append(np.clip(min(error, error - baseline, key=abs), -c.largest, c.largest))
    squares = [np.square(change), np.minimum(z[1] ** 2, c.largest**2), z[2] ** 2]
    tame = np.clip(change, -c.slow_largest, c.slow_largest)
    for row, first in enumerate(firsts):
        views = [
            min(
                recent_mean(series, row, first, c.rows, c.decay),
                c.release * recent_mean(series, row, first, latest, c.decay),
            )
            for series, latest in zip(squares, c.release_rows, strict=True)
        ]
        shift = recent_mean(change, row, first, c.rows, c.decay)
        slow = followed(recent_mean(tame, row, first, c.slow_rows), shift, c.follow)
        offsets = [
            followed(
                block_median(series, row, c.block_rows, c.offset_blocks, np.mean),
                recent_mean(series, row, first, c.rows, c.decay),
                c.follow,
            )
            for series in (z[0], z[2])
        ]
        five = [*views, min(shift**2, c.follow**2 * views[0]), slow**2]
        yield [log(energy + c.least) for energy in five], offsets


def worn(w, levels):
    own = [levels[i] - allowed for i, allowed in zip(w.sensors, w.allowance[:, 0], strict=True)]
    shares = [(level - w.middle) / (w.bar - w.middle) for level in own]
    return median(shares) ** w.power if 2 * sum(s > w.onset for s in shares) > len(own) else 0


def score(s, z, restart):
    """The score, its settled part and the evidence of drift for each row, by the scorer `s`."""
    sensors, rows = z.shape[1:]
    firsts = [max(n for n in range(row + 1) if restart[n]) for row in range(rows)]
    unusual, records, offsets, levels = np.zeros((4, sensors, rows))
    for i in range(sensors):
        for row, (five, two) in enumerate(energies(s.channels, z[:, i].astype(float), firsts)):
            levels[i, row] = five[2]
            for k, energy in enumerate(five):
                excess = energy - s.yardsticks.usual[k, i, 0]
                term = np.clip(excess, 0, s.most_unusual)
                term += s.leak * np.clip(excess + s.leak_width, 0, s.leak_width)
                unusual[i, row] += s.unusual_weight[k, i, 0] * term
                beyond = max(energy - s.yardsticks.record[k, i, 0], 0)
                records[i, row] += s.record_weight[k, i, 0] * beyond
            for k, offset in enumerate(two):
                offsets[i, row] += log(max(offset / s.yardsticks.offset[k, i, 0], 1))

    def peak(series, row, blocks=s.settling.blocks):
        return block_median(series, row, s.settling.block_rows, blocks, max)

    def settled_part(series, row, times, usual=0):
        level = min(peak(series, row), peak(series, row, s.settling.latest_blocks))
        return max(min(series[row], times * (level - usual)), 0)

    plant = []
    for *rest, second, top in np.sort(unusual, axis=0).T:
        plant.append(sum(rest) + second + min(top, s.lone * second + s.lone_margin))
    for row in range(rows):
        old = [settled_part(own, row, s.record_settles) for own in records]
        new = hypot(*(records[:, row] - old))
        drift = s.record_drift * sum(old) + s.offset_drift * offsets[:, row].sum()
        pairs = zip(unusual, s.sensor_peaks[:, 0], strict=True)
        settled = max(
            sum(settled_part(own, row, s.unusual_settles, usual) for own, usual in pairs),
            min(s.plant_settles * (peak(plant, row) - s.plant_peak), plant[row] - s.plant_median),
        )
        yield (
            unusual[:, row].sum() + s.knee * log1p(new / s.knee) + s.drift_weight * log1p(drift),
            settled + s.drift_weight * log1p(drift),
            max(
                drift + s.unusual_drift * settled,
                s.calibration.height * worn(s.wear, levels[:, row]),
            ),
        )


def statuses(calibration, threshold, rows):
    height, alarm, drift = threshold - calibration.median, False, False
    for total, settled, lasting in rows:
        new = total - settled - calibration.median
        alarm = new > height or (alarm and new >= calibration.release * height)
        drift = lasting > height or (drift and lasting >= calibration.drift_release * height)
        yield "alarm" if alarm else "drift" if drift else "normal"
