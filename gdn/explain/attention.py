"""The attention that scoring used, as a table."""

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.fitted import Model
from gdn.model.device import block_rows
from gdn.model.features import LEVEL, VIEWS
from gdn.signals.conditioning import SignalState
from gdn.signals.imputation import Held
from gdn.signals.rows import Rows

MOST_ENTRIES = 200_000_000


def lookback(model: Model) -> int:
    """How many earlier rows bear on a row's attention, besides those that show a freeze."""
    return model.signals.imputer.hold_rows + model.network.memory + 2


def attention_table(
    model: Model,
    running: Rows,
    labels: pd.Index,
    shown: np.ndarray,
    muted: np.ndarray,
    targets: np.ndarray,
    view: str,
    head: int | None,
) -> pd.DataFrame:
    """One row for each edge into `targets` and each of the `shown` positions of `running`."""
    if view not in VIEWS[:LEVEL]:
        raise InputError(f"view must be peer or forecast, not {view!r}")
    if len(shown) * len(targets) * model.network.outline.sources.shape[1] > MOST_ENTRIES:
        raise InputError(
            f"the attention table would have over {MOST_ENTRIES:,} rows; "
            "narrow it with targets, start and end, or every"
        )
    sources = np.empty((len(targets), 0), int)
    weights, contributions = [np.empty(0, np.float32)], [np.empty(0)]
    size, reach = block_rows(model.network.device, len(muted)), lookback(model)
    signals, network, done = SignalState(), model.network.start(), 0
    for group in np.split(shown, np.flatnonzero(np.diff(shown // size)) + 1) if len(shown) else ():
        start = max(done, int(group[0]) - reach)
        for first in range(done, start, size):
            model.signals.follow(signals, running[first : min(first + size, start)], muted)
            signals.held, network = Held(), model.network.start()
        done = int(group[-1]) + 1
        block = model.signals.condition(signals, running[start:done], muted)
        sources, alpha, parts = model.network.edges(
            network, block, VIEWS.index(view), targets, group - start
        )
        if head is not None and head not in range(alpha.shape[2]):
            raise InputError(f"head must be from 0 to {alpha.shape[2] - 1}, not {head!r}")
        heads = slice(None) if head is None else slice(head, head + 1)
        parts = parts[:, :, heads].mean(axis=2) * model.signals.spread[targets, None, None]
        weights.append(alpha[:, :, heads].mean(axis=2)[sources >= 0].T.ravel())
        contributions.append(parts[sources >= 0].T.ravel())

    names, present = model.columns.index, sources >= 0
    ends = {"source": sources[present], "target": targets[present.nonzero()[0]]}
    return pd.DataFrame(
        {
            "time": labels[shown].repeat(present.sum()),
            **{end: names.take(np.tile(places, len(shown))) for end, places in ends.items()},
            "attention": np.concatenate(weights),
            "contribution": np.concatenate(contributions),
        },
        copy=False,
    )
