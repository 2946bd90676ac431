"""The smallest offset of each sensor that a model would alarm on, from made-up errors.

All sensors get an offset at once, and each is judged by its own part of the score.
"""

from dataclasses import dataclass

import numpy as np

from gdn.model.estimates import Outline
from gdn.model.features import FORECAST
from gdn.scoring.alarms import AlarmRule
from gdn.scoring.scorer import Scorer
from gdn.signals.rows import Conditioned

BRIEF_ROWS, LASTING_ROWS = 30, 300
SIZES = 2.0 ** np.arange(-1, 12)  # in typical errors
FORGOTTEN = 0.3  # the share of an offset that a forecast still misses after its first row
HELP = 0.25  # the share of the threshold's height that the other sensors' noise gives


@dataclass(frozen=True)
class Sight:
    """Each sensor's highest part at each of SIZES, as [sizes, sensors]."""

    brief: np.ndarray
    lasting: np.ndarray

    @classmethod
    def of(cls, scorer: Scorer, outline: Outline) -> "Sight":
        errors = outline.typical_errors
        offset = (errors[0] / errors)[..., None] * np.ones(LASTING_ROWS)
        offset[FORECAST : FORECAST + 1, :, 1:] *= FORGOTTEN
        noise = np.random.default_rng(0).normal(size=(len(errors), 1, LASTING_ROWS))
        block, peaks = Conditioned.plain(offset[0]), []
        for size in SIZES:
            scored = scorer.step(scorer.start(), (size * offset + noise).astype(np.float32), block)
            parts = scored.new_parts[:, :BRIEF_ROWS], scored.new_parts
            peaks.append([part.max(axis=1) for part in parts])
        return cls(*np.maximum.accumulate(np.array(peaks), axis=0).swapaxes(0, 1))

    def smallest(self, rule: AlarmRule) -> tuple[np.ndarray, np.ndarray]:
        """The brief and the lasting offset, in typical errors; infinite if none would do."""
        height = (1 - HELP) * rule.height
        return _size(self.brief, height), _size(self.lasting, height)


def _size(peaks: np.ndarray, height: float) -> np.ndarray:
    logs = [np.interp(height, own, np.log(SIZES), right=np.inf) for own in peaks.T]
    return np.exp(logs)
