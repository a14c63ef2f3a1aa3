"""Fit the second look's organ head, which reads the mean of a view's patches."""

import numpy as np
from numpy.typing import NDArray

from villus.models import Head
from villus.teaching.regression import fit_head, soft_targets
from villus.training.examples import Examples

_PENALTY = 0.3  # For each view.
_STOOL_WEIGHT = 4
"""Most colon frames show stool, so turbid small bowel must count for more, or stool comes to mean colon."""


def fit_organs(examples: Examples, features: NDArray[np.float16], views: NDArray[np.bool_]) -> Head:
    """From these views, of whose `features` each example has a row.

    Each organ counts alike, and within it each patient by a square root. The changed copies take the camera's
    colour away as a cue.
    """
    table = examples.table
    chosen = np.flatnonzero(views & table.tasks["organ"].known[examples.rows])
    rows = examples.rows[chosen]
    labels = table.tasks["organ"].take(rows)
    organ = labels.values.argmax(axis=1)
    run = np.unique(table.groups[rows].astype(str), return_inverse=True)[1] * len(labels.classes) + organ
    weights = np.bincount(run)[run] ** -0.5
    if motility := table.tasks.get("motility"):
        turbid = motility.over(["turbid"]).values[rows, 0] == 1
        weights[turbid & (np.array(labels.classes)[organ] == "small_bowel")] *= _STOOL_WEIGHT
    weights /= np.bincount(organ, weights)[organ]
    weights = np.repeat((weights / weights.mean()).astype(np.float32)[:, None], len(labels.classes), axis=1)
    return fit_head(
        features[chosen], soft_targets(labels), weights, multi_label=False, penalty=_PENALTY * len(rows)
    )
