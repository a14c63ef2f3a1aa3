"""Fit a linear head to features."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from villus.labels import UNKNOWN, Labels
from villus.models import Floats, Head, activate


def soft_targets(labels: Labels) -> Floats:
    """Labels as probabilities, NaN where unknown."""
    return np.where(labels.values == UNKNOWN, np.nan, labels.values).astype(np.float32)


def balance(targets: Floats, multi_label: bool) -> Floats:
    """A weight for each cell that makes classes (for several labels: yes and no) count alike. The mean is 1."""
    known, yes = ~np.isnan(targets), np.nan_to_num(targets)
    if multi_label:
        no = known - yes
        weights = yes / yes.sum(axis=0).clip(1) + no / no.sum(axis=0).clip(1)
    else:
        weights = np.repeat((yes / yes.sum(axis=0).clip(1)).sum(axis=1, keepdims=True), yes.shape[1], axis=1)
    return (weights * known.sum(axis=0) / weights.sum(axis=0).clip(1e-9)).astype(np.float32)


def log_loss(logits: Floats, targets: Floats, weights: Floats, multi_label: bool) -> tuple[float, Floats]:
    """The weighted cross-entropy and its gradient by the logits."""
    said = activate(logits, multi_label)
    loss = np.logaddexp(0, logits) - targets * logits if multi_label else -targets * np.log(said + 1e-30)
    return float((weights * loss).sum(dtype=np.float64)), weights * (said - targets)


def fit_head(
    features: NDArray[np.floating],
    targets: Floats,
    weights: Floats,
    *,
    multi_label: bool,
    penalty: float,
    start: Head | None = None,
    steps: int = 100,
) -> Head:
    """Logistic regression on standardised features, held near `start` (or zero) by `penalty`."""
    points = np.array(features, np.float32)
    size = targets.shape[1]
    start = start or Head(np.zeros((size, points.shape[1]), np.float32), np.zeros(size, np.float32))
    offset, targets = start.logits(points), np.nan_to_num(targets)
    centre, spread = points.mean(axis=0), points.std(axis=0)
    spread += 0.25 * spread.mean() + 1e-6  # A feature that hardly varies must not be blown up.
    points -= centre
    points /= spread

    def objective(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        change = flat.reshape(size, -1).astype(np.float32)
        slope = change[:, :-1]
        loss, pull = log_loss(offset + points @ slope.T + change[:, -1], targets, weights, multi_label)
        gradient = np.column_stack([pull.T @ points + penalty * slope, pull.sum(axis=0)])
        return loss + penalty / 2 * float((slope**2).sum()), gradient.ravel().astype(np.float64)

    zero = np.zeros(size * (points.shape[1] + 1))
    found = minimize(objective, zero, jac=True, method="L-BFGS-B", options={"maxiter": steps, "ftol": 1e-6})
    change = found.x.reshape(size, -1).astype(np.float32)
    slope = change[:, :-1] / spread
    return Head(start.weight + slope, start.bias + change[:, -1] - slope @ centre, multi_label)
