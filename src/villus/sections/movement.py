"""What features and positions show that scores cannot: where the capsule rests, and where its view changes."""

import numpy as np
from numpy.typing import NDArray

from villus.sections.evidence import Evidence
from villus.sections.votes import Floats

RESTING_WEIGHT = 0.01
_LEAST_VOTES = 100
_STILL_WEIGHT = 0.1  # Of an image in a rest that the pixels show, while its features still jitter.
_NEW_VIEW = (
    0.03  # The squared step, as a share of the exam's whole spread, from which an image counts in full.
)
FEATURE_POWER, TRACK_POWER = 2.0, 1.0
"""How strongly a lasting change in features, and in position, attracts a junction."""
WINDOW = 200
_FEATURES_READ = 32
_BLOCK = 8192


def measure_movement(evidence: Evidence) -> tuple[Floats, Floats]:
    """For each image: how new its view is (0 to 1), and how much likelier than usual a junction is there."""
    motion, change = np.ones((2, len(evidence.scores)), np.float32)
    if evidence.features is not None:
        some = _some_features(evidence.features)
        motion = _motion(some)
        if evidence.resting is not None:
            motion[evidence.resting] = np.minimum(
                motion[evidence.resting], max(_STILL_WEIGHT, _least(motion))
            )
        change *= _contrast(some, motion) ** FEATURE_POWER
    if evidence.track is not None:
        change *= _contrast(np.array(evidence.track.T, np.float32), np.ones_like(motion)) ** TRACK_POWER
    return motion, change / change.mean()


def _some_features(features: NDArray[np.floating]) -> Floats:
    """(some, images). A few dozen features tell a repeat from a new view as well as all do."""
    some = features[:, :: max(1, features.shape[1] // _FEATURES_READ)]
    read = np.empty(some.shape[::-1], np.float32)
    for start in range(0, len(some), _BLOCK):
        read[:, start : start + _BLOCK] = some[start : start + _BLOCK].T
    return read


def _motion(points: Floats) -> Floats:
    """Equal scores are no sign of rest; equal features are."""
    motion = np.ones(points.shape[1], np.float32)
    steps = np.zeros(len(motion) - 1, np.float32)
    for row in points:
        steps += np.diff(row) ** 2
    seen = np.flatnonzero(np.isfinite(steps))
    if len(seen):
        spread = points[:, seen[:: 1 + len(seen) // 1000]].var(axis=1).sum()
        moving = min(_NEW_VIEW * spread, 0.5 * np.quantile(steps[seen], 0.9))
        if moving > 0:
            motion[seen + 1] = np.maximum(np.minimum(steps[seen] / moving, 1) ** 2, _least(motion))
    return motion


def _least(motion: Floats) -> float:
    """A short clip at rest must keep enough votes to outweigh the priors."""
    return float(np.clip(_LEAST_VOTES / len(motion), RESTING_WEIGHT, 1))


def _contrast(points: Floats, weight: Floats) -> Floats:
    """How far the mean after each image lies from the mean before it, against the usual; 1 beside a gap or a rest."""
    images = points.shape[1]
    window = int(np.clip(images // 25, 3, WINDOW))
    contrast = np.ones(images, np.float32)
    if images < 3 * window:
        return contrast
    weight = weight * np.isfinite(points).all(axis=0)
    count = np.r_[0, np.cumsum(weight, dtype=np.float64)]
    count = count[window:] - count[:-window]
    squares = np.zeros(images + 1 - 2 * window)
    for row in points:
        total = np.r_[0, np.cumsum(np.where(weight > 0, row * weight, 0), dtype=np.float64)]
        means = (total[window:] - total[:-window]) / np.maximum(count, 1)
        squares += (means[window:] - means[:-window]) ** 2
    judged = np.flatnonzero(np.minimum(count[window:], count[:-window]) > window / 2)
    if len(judged) and (usual := squares[judged].mean()) > 0:
        contrast[judged + window] = 0.5 + 0.5 * np.minimum(squares[judged] / usual, 50)
    return contrast
