"""Read a classifier that calls organs by the names of later ones.

Its labels are then mostly wrong, yet its scores still step at each junction. So the exam is split into stomach,
small bowel and colon where the mean scores step, and each image is judged by which section it resembles.
"""

import numpy as np
from numpy.typing import NDArray

from villus.sections.settings import Settings

Array = NDArray[np.float64]

_ORGAN = np.arange(4)
_OWN = np.eye(4) - 0.25
"""The direction in which each organ's own name moves the centred log scores."""


def unbiased_gains(scores: Array, weight: Array, settings: Settings) -> Array | None:
    """(images, 4): how well each organ fits each image. None if the steps agree with the classifier's labels."""
    logs = np.log(scores + settings.bias_floor)
    logs -= logs.mean(axis=1, keepdims=True)
    best = scores == scores.max(axis=1, keepdims=True)
    rows = np.c_[logs, best / best.sum(axis=1, keepdims=True)] * weight[:, None]
    starts = np.unique(np.arange(settings.blocks) * len(rows) // settings.blocks)
    means, votes = _steps(np.add.reduceat(rows, starts), settings)
    if np.triu(votes, 2).sum() <= settings.sound_late * votes[:2].sum():
        return None
    there = votes.sum(axis=1) > 0
    if (
        there.sum() == 1
    ):  # With no step, it is all small bowel, or all colon if hardly any image says otherwise.
        organ = 3 if votes[1, :3].sum() < settings.colon_only * votes.sum() else 2
        return np.tile(_OWN[organ], (len(logs), 1))
    centres = _centres(means, there)
    return logs @ centres.T - (centres**2).sum(axis=1) / 2


def _steps(blocks: Array, settings: Settings) -> tuple[Array, Array]:
    """(3, 4) each: the mean log scores and the votes of the likeliest stomach, small bowel and colon.

    `blocks` holds sums of four log scores and four votes. Every split with a small bowel is tried.
    """
    pylorus, valve = np.triu_indices(len(blocks) + 1, 1)
    cuts = np.stack([np.zeros_like(pylorus), pylorus, valve, np.full_like(valve, len(blocks))])
    sums, votes = np.split(np.diff(np.vstack([np.zeros(8), blocks]).cumsum(axis=0)[cuts], axis=0), 2, axis=2)
    size = np.maximum(votes.sum(axis=2, keepdims=True), 1e-9)
    means, shares, there = sums / size, votes / size, np.diff(cuts, axis=0) > 0

    squares = (blocks[:, :4] ** 2).sum(axis=1) @ (1 / blocks[:, 4:].sum(axis=1))
    unexplained = np.maximum(squares - (means * sums).sum(axis=(0, 2)), 0)
    least = settings.drift * unexplained.max() + settings.floor * blocks[:, 4:].sum()
    cost = settings.independent_blocks / 2 * np.log(unexplained + least)

    own = _ORGAN[1:, None, None]
    late, early = (shares * (own < _ORGAN)).sum(axis=2), (shares * (own > _ORGAN)).sum(axis=2)[1:]
    cost += settings.late_cost * late.max(axis=0) + settings.early_cost * early.sum(axis=0)
    cost[there[2] & (early[1] > 0.5) | there[0] & (early[0] > 0.5)] = np.inf
    step = np.diff(means, axis=0)
    onward = (step @ _ORGAN > 0) & (np.stack([step[0, :, 1], step[1, :, 2]]) < 0)
    cost += settings.backward_cost * (there[[0, 2]] & ~onward).sum(axis=0) + settings.colon_cost * there[2]
    cost[there[0]] += np.log(pylorus[there[0]] / len(blocks) / settings.usual_stomach)
    return means[:, cost.argmin()], votes[:, cost.argmin()]


def _centres(means: Array, there: NDArray[np.bool_]) -> Array:
    """(4, 4): each organ's usual log scores. One too short to make a step takes after its neighbour."""
    spread = _OWN[1:][there] - _OWN[1:][there].mean(axis=0)
    # Least squares for: a section's mean is a constant bias, plus `lift` on its own organ.
    lift = abs((spread * means[there]).sum() / (spread**2).sum())
    centres = np.vstack([np.zeros(4), means])
    for organ, neighbour in ((1, 2), (3, 2), (0, 1)):
        if organ == 0 or not there[organ - 1]:
            centres[organ] = centres[neighbour] + lift * (_OWN[organ] - _OWN[neighbour])
    return centres
