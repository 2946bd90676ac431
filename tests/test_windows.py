"""The vectorised look-backs against plain loops."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn.windows import Blocks, Tail, latch, run_lengths, window_means
from tests.scoring.oracle import block_median, recent_mean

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
def test_window_means_in_any_chunks_with_restarts(seed, chunk):
    random = np.random.default_rng(seed)
    series, restart = random.exponential(size=60) ** 4, random.random(60) < 0.05
    first, expected = 0, []
    for row in range(60):
        first = row if restart[row] else first
        expected.append([recent_mean(series, row, first, span, 0.9) for span in (2, 8)])
    tail, parts = Tail(), []
    for at in range(0, 60, chunk):
        padded, places = tail.before(
            series[at : at + chunk], restart[at : at + chunk], 7, neutral=0
        )
        parts.append(np.array(window_means(padded, (2, 8), 0.9))[:, places].T)
    np.testing.assert_allclose(np.concatenate(parts), expected)


@quick
@given(
    st.integers(0, 1000), st.integers(1, 30), st.sampled_from([(np.add, sum), (np.maximum, max)])
)
def test_block_medians_in_any_chunks(seed, chunk, figure):
    series, blocks, found = np.random.default_rng(seed).normal(size=60), Blocks(), []
    for at in range(0, 60, chunk):
        (medians, _), lengths = blocks.medians(series[at : at + chunk], figure[0], 4, 3, 5)
        found.extend(medians.repeat(lengths))
    expected = [block_median(series, row, 4, 3, figure[1]) for row in range(60)]
    np.testing.assert_allclose(found, expected, atol=1e-6)
