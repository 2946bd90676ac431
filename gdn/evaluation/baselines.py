"""Classical detectors to compare with, calibrated without labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.covariance import LedoitWolf
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import StandardScaler

from gdn.errors import InputError

FIT_SHARE = 0.8
SMOOTHING_ROWS = 4
THRESHOLD_QUANTILE = 0.999
FEWEST_ROWS = 20
LARGEST_Z = 1e12  # keeps squares of wild values within float32, which the forest uses

Scorer = Callable[[np.ndarray], np.ndarray]
Method = Callable[[np.ndarray, int], Scorer]  # (standardised rows, seed)


def pca(rows: np.ndarray, seed: int) -> Scorer:
    """Squared distance from the components that hold 90% of the variance."""
    model = PCA(svd_solver="covariance_eigh").fit(rows)
    kept = np.searchsorted(model.explained_variance_ratio_.cumsum(), 0.9) + 1
    basis = model.components_[: min(kept, rows.shape[1] - 1)]  # all of them would leave no error
    return lambda x: np.square(x - x @ basis.T @ basis).sum(axis=1)


def mahalanobis(rows: np.ndarray, seed: int) -> Scorer:
    """Squared Mahalanobis distance, with the Ledoit-Wolf covariance."""
    return LedoitWolf().fit(rows).mahalanobis


def isolation_forest(rows: np.ndarray, seed: int) -> Scorer:
    """How few random splits isolate a row."""
    forest = IsolationForest(random_state=seed).fit(rows)
    return lambda x: -forest.score_samples(x)


BASELINES: dict[str, Method] = {
    "PCA": pca,
    "Mahalanobis": mahalanobis,
    "isolation forest": isolation_forest,
}


class Baseline:
    """A method fitted on the first 80% of `train`, with its threshold set on the rest.

    Frames hold numbers only. A missing reading takes the one before it, or else the mean.
    """

    def __init__(self, method: Method, train: pd.DataFrame, seed: int = 0) -> None:
        if len(train) < FEWEST_ROWS:
            raise InputError(
                f"the baselines need at least {FEWEST_ROWS} training rows; found {len(train)}"
            )
        split = int(FIT_SHARE * len(train))
        self._columns = train.columns
        self._scaler = StandardScaler().fit(self._filled(train[:split]))
        self._scorer = method(self._standardised(train[:split]), seed)
        self.threshold = np.quantile(self.score(train[split:]), THRESHOLD_QUANTILE)

    def score(self, data: pd.DataFrame) -> np.ndarray:
        """The trailing mean of the method's score; higher is more anomalous."""
        raw = self._scorer(self._standardised(data))
        sums = np.convolve(raw, np.ones(SMOOTHING_ROWS))[: len(raw)]
        return sums / np.minimum(np.arange(len(raw)) + 1, SMOOTHING_ROWS)

    def _filled(self, data: pd.DataFrame) -> np.ndarray:
        return data[self._columns].replace([np.inf, -np.inf], np.nan).ffill().to_numpy(float)

    def _standardised(self, data: pd.DataFrame) -> np.ndarray:
        z = self._scaler.transform(self._filled(data))
        return np.nan_to_num(z).clip(-LARGEST_Z, LARGEST_Z)
