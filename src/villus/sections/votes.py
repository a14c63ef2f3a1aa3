"""How much each image counts, and for which organ."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.sections.evidence import Evidence

Floats = NDArray[np.float32]

SHARPNESS = 8.0
"""How nearly an image's whole vote goes to its best organ."""
DOUBT_POWER = 2
OBSCURED_DISCOUNT = 0.4
"""Mild, because most of an unprepared colon is obscured."""


@dataclass(frozen=True)
class Votes:
    shares: Floats
    """(4, images). An image's shares sum to its weight: on average, 1 for a new view."""
    motion: Floats
    """From nearly 0, for an image that repeats the last, to 1."""

    def __len__(self) -> int:
        return len(self.motion)


def sum_between(values: NDArray[np.floating], edges: NDArray[np.integer]) -> NDArray[np.float64]:
    """(cells, ...): sums of (..., images) from each of the rising `edges` to the next, the last being the end."""
    return np.add.reduceat(values, edges[:-1], axis=-1, dtype=np.float64).T


def probabilities(evidence: Evidence) -> Floats:
    """(4, images), each image summing to 1, or to 0 if it is lost, unfamiliar or an abstention."""
    scores = np.array(evidence.scores.T, np.float32, order="C")
    top = scores.max(axis=0)
    mute = ~np.isfinite(top) | (top == scores.min(axis=0))
    if evidence.unfamiliar is not None:
        mute |= evidence.unfamiliar
    scores[:, mute] = 0
    scores /= np.where(mute, 1, scores.sum(axis=0))
    return scores


def cast_votes(scores: Floats, clear: Floats, motion: Floats) -> Votes:
    """Certainty is judged against this exam's own, so bold and timid classifiers vote alike."""
    top = scores.max(axis=0)
    certainty = np.maximum(top - 0.25, 0)
    usual = max(float(np.quantile(certainty[top > 0], 0.75)), 1e-6)
    shares = np.exp(np.maximum((scores - top) * (0.75 * SHARPNESS / usual), -30))
    weight = np.minimum(certainty / usual, 1) ** DOUBT_POWER * clear * motion
    shares *= weight * (motion[top > 0].sum() / max(weight.sum(), 1e-9)) / shares.sum(axis=0)
    return Votes(shares, motion)


def clearness(evidence: Evidence) -> Floats:
    """Bubbles and turbid content look alike in every organ."""
    if evidence.obscured is None:
        return np.ones(len(evidence.scores), np.float32)
    return (1 - OBSCURED_DISCOUNT * np.nan_to_num(evidence.obscured)).astype(np.float32)
