"""The vectorised look-backs against plain loops."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn.scoring import smoothing
from gdn.windows import latch, run_lengths

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)
flags = st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=40)


@quick
@given(flags, st.booleans())
def test_latch(pairs, start):
    state, expected = start, []
    for on, off in pairs:
        state = on or (state and not off)
        expected.append(state)
    assert latch(*np.array(pairs).T, start).tolist() == expected


@quick
@given(flags, st.integers(0, 5))
def test_run_lengths(pairs, carried):
    length, expected = carried, []
    for flag, _ in pairs:
        length = length + 1 if flag else 0
        expected.append(length)
    assert run_lengths(np.array(pairs)[:, 0], carried).tolist() == expected


@quick
@given(st.integers(0, 1000), st.integers(1, 30))
def test_smoothing_in_any_chunks_with_restarts(seed, chunk):
    random = np.random.default_rng(seed)
    squares, restart = random.exponential(size=60) ** 4, random.random(60) < 0.05

    def mean(window, rows):
        weights = smoothing.DECAY ** np.arange(rows)
        return np.pad(window[::-1], (0, rows))[:rows] @ weights / weights.sum()

    window, expected = [], []
    for value, fresh in zip(squares, restart, strict=True):
        window = [value] if fresh else [*window, value]
        ceiling = smoothing.RELEASE * mean(window, smoothing.RELEASE_ROWS)
        expected.append(min(mean(window, smoothing.SMOOTHING_ROWS), ceiling))
    state = {}
    parts = [
        smoothing.smooth(state, "key", squares[at : at + chunk], restart[at : at + chunk])
        for at in range(0, 60, chunk)
    ]
    np.testing.assert_allclose(np.concatenate(parts), expected)
