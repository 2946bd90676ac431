import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.evaluation.baselines import BASELINES, Baseline

every_baseline = pytest.mark.parametrize("method", BASELINES.values(), ids=BASELINES)


def readings(seed, rows=1500):
    rng = np.random.default_rng(seed)
    noise = 0.1 * rng.standard_normal((rows, 4))
    return pd.DataFrame(rng.standard_normal((rows, 1)) + noise, columns=list("abcd")).assign(e=7.0)


@every_baseline
def test_a_fault_is_flagged_and_normal_rows_rarely_are(method):
    baseline, data = Baseline(method, readings(0)), readings(1)
    data.loc[1000:1049, ["a", "b"]] += [8, -8]
    alarm = baseline.score(data) > baseline.threshold
    assert alarm[1000:1050].mean() > 0.8
    assert alarm[:1000].mean() < 0.03


@every_baseline
def test_scores_use_only_the_past_and_survive_bad_cells(method):
    train, data = readings(0), readings(1)
    train.loc[5, "a"] = np.inf
    data.loc[:9, "b"], data.loc[20, "c"], data.loc[300, "d"] = np.nan, -np.inf, 1e300
    baseline = Baseline(method, train)
    score = baseline.score(data)
    assert np.isfinite(score).all()
    np.testing.assert_allclose(baseline.score(data[:200].iloc[:, ::-1]), score[:200])
    np.testing.assert_allclose(score[400:], baseline.score(readings(1))[400:])


def test_too_short_a_history_is_refused():
    with pytest.raises(InputError, match="at least 20 training rows; found 5"):
        Baseline(BASELINES["PCA"], readings(0, rows=5))
