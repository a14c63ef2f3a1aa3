"""The two standard ways to divide an exam, against which our decoder is measured."""

import numpy as np
from numpy.typing import NDArray

from villus.vocabulary import ORGANS


def ordered_fit(scores: NDArray[np.floating]) -> NDArray[np.int8]:
    """Coimbra's four-section fit: the ordered split that disagrees with the fewest frame labels.

    Any section may be empty. An image whose scores tie shares its vote; a row of NaN has none.
    """
    best = scores == scores.max(axis=1, keepdims=True)
    return best_ordered_path(best / np.maximum(best.sum(axis=1, keepdims=True), 1), switch=1e-6)


def viterbi(scores: NDArray[np.floating], *, floor: float = 1e-3, switch: float = 1.0) -> NDArray[np.int8]:
    """The most probable path of a left-to-right hidden Markov model that emits the scores.

    `floor` is added to each probability, and `switch` is the log-odds against leaving an organ. Both were
    tuned on simulated scores: a larger `switch` only loses short sections.
    """
    return best_ordered_path(np.log(np.nan_to_num(scores, nan=1.0) + floor), switch=switch)


def best_ordered_path(gains: NDArray[np.floating], *, switch: float) -> NDArray[np.int8]:
    """The never-falling sequence of organs with the largest sum of `gains`, less `switch` for each change."""
    totals = np.vstack([np.zeros(len(ORGANS)), np.cumsum(gains, axis=0, dtype=np.float64)]).T
    best = np.full_like(totals, -np.inf)  # best[organ, n]: the first n images, ending in that organ.
    entries = np.zeros_like(totals)
    for organ, total in enumerate(totals):
        entries[organ] = best.max(axis=0) - switch - total
        entries[organ, 0] = 0
        best[organ] = total + np.maximum.accumulate(entries[organ])
    path = np.zeros(len(gains), np.int8)
    stop, below = len(gains), len(ORGANS)
    while stop:
        below = int(best[:below, stop].argmax())
        start = int(entries[below, : stop + 1].argmax())
        path[start:stop], stop = below, start
    return path
