"""Fit a linear head to features."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from villus.labels import UNKNOWN, Labels
from villus.models import Floats, Head, activate

Loss = Callable[[Floats], tuple[float, Floats]]
"""From logits, (rows, classes), to a loss and its gradient by them."""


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
    size = targets.shape[1]
    start = start or Head(np.zeros((size, features.shape[1]), np.float32), np.zeros(size, np.float32))
    offset, targets = start.logits(features), np.nan_to_num(targets)
    change = fit_linear(
        features, lambda added: log_loss(offset + added, targets, weights, multi_label), size, penalty, steps
    )
    return Head(start.weight + change.weight, start.bias + change.bias, multi_label)


def fit_linear(
    features: NDArray[np.floating], loss: Loss, size: int, penalty: float | Floats, steps: int
) -> Head:
    """The `size` linear functions with the least `loss`. Their standardised weights cost `penalty`, or each its own."""
    points = np.array(features, np.float32)
    centre, spread = points.mean(axis=0), points.std(axis=0)
    spread += 0.25 * spread.mean() + 1e-6  # A feature that hardly varies must not be blown up.
    points -= centre
    points /= spread

    def objective(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        layer = flat.reshape(size, -1).astype(np.float32)
        slope = layer[:, :-1]
        value, pull = loss(points @ slope.T + layer[:, -1])
        gradient = np.column_stack([pull.T @ points + penalty * slope, pull.sum(axis=0)])
        return value + float((penalty * slope**2).sum()) / 2, gradient.ravel().astype(np.float64)

    zero = np.zeros(size * (points.shape[1] + 1))
    found = minimize(objective, zero, jac=True, method="L-BFGS-B", options={"maxiter": steps, "ftol": 1e-6})
    layer = found.x.reshape(size, -1).astype(np.float32)
    slope = layer[:, :-1] / spread
    return Head(slope, layer[:, -1] - slope @ centre)
