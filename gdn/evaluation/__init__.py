"""How well a detector does: on labelled faults, beside baselines, or on injected faults."""

from gdn.evaluation.backtest import Evaluation, evaluate
from gdn.evaluation.periods import read_periods
from gdn.evaluation.probe import probe_faults

__all__ = ["Evaluation", "evaluate", "probe_faults", "read_periods"]
