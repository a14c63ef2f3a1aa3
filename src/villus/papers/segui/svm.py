"""The linear SVM that the paper puts on each set of features."""

import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import recall_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from villus.models import Floats

_COSTS = (0.01, 0.001, 0.1)  # The first wins a tie.


def fit_svm(features: Floats, truth: NDArray[np.int64], held: NDArray[np.bool_]) -> Pipeline:
    """One class against the rest, classes weighing equally. The rows in `held` choose C, then join the fit."""

    def fitted(cost: float, rows: NDArray[np.bool_] | slice) -> Pipeline:
        svm = LinearSVC(C=cost, class_weight="balanced", dual=False, tol=1e-3)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return make_pipeline(StandardScaler(), svm).fit(features[rows], truth[rows])

    def recall(cost: float) -> float:
        called = fitted(cost, ~held).predict(features[held])
        return float(recall_score(truth[held], called, labels=np.unique(truth[held]), average="macro"))

    can_choose = held.any() and len(set(truth[~held])) > 1
    return fitted(max(_COSTS, key=recall) if can_choose else _COSTS[0], slice(None))
