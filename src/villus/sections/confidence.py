"""A landmark is `high` only when its model has earned that on whole exams with known landmarks."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from villus.models import Head, Task
from villus.models.record import LandmarkAccuracy, LandmarkMeasurement
from villus.sections.result import Landmark, Sections
from villus.vocabulary import LANDMARK_WORDS

PROMISED = 0.9
"""The share of the measured landmarks that must be right, and that a measured interval holds."""
RULED_OUT, RISK = 0.8, 0.05
"""Exams are enough when a model that is right only this often would do as well with at most this chance."""
FEWEST_EXAMS = math.ceil(math.log(RISK) / math.log(RULED_OUT))

_ROUGH = "so every landmark is low and its interval is rough."
_WAY_OUT = (
    f"To earn high, confirm the landmarks of at least {FEWEST_EXAMS} exams, then teach or evaluate the model."
)
UNKNOWN_CLASSIFIER = f"Villus has not measured this classifier on whole exams, {_ROUGH}"
NOT_MEASURED = f"This model has not been measured on whole exams, {_ROUGH} {_WAY_OUT}"
_LAPSED = (
    "This model was measured with another organ head or decoder, or with a different choice of second look, "
    f"{_ROUGH} Evaluate it again."
)


def placing_hash(trunk_hash: str, task: Task, head: Head, *others: str) -> str:
    """Equal for as long as the same exam gets the same landmarks. Other heads and the model's name are no part."""
    hashed = hashlib.sha256(repr((trunk_hash, task.classes, others)).encode())
    for values in (head.weight, head.bias, task.decoder_shifts or ()):
        hashed.update(np.asarray(values, "<f4").tobytes())
    return hashed.hexdigest()[:24]


def is_earned(accuracy: LandmarkAccuracy) -> bool:
    """Right 9 times in 10, on enough exams to rule out 8 in 10 by an exact one-sided binomial test."""
    from scipy.special import bdtrc

    if not accuracy.exams or accuracy.right / accuracy.exams < PROMISED:
        return False
    return bool(bdtrc(accuracy.right - 1, accuracy.exams, RULED_OUT) <= RISK)


def reach_of(errors: Sequence[int | None]) -> int | None:
    """The error that the next exam stays within 9 times in 10 (a conformal quantile). That takes nine exams.

    None among the `errors` is an invented landmark, which no interval holds.
    """
    rank = math.ceil(round(PROMISED * (len(errors) + 1), 6))
    sizes = sorted(abs(error) for error in errors if error is not None)
    return sizes[rank - 1] if rank <= len(sizes) else None


def with_confidence(sections: Sections, measured: LandmarkMeasurement | None) -> Sections:
    """Give clear landmarks the confidence and intervals that a measurement has earned, if it holds here."""
    if measured is None:
        return sections.model_copy(update={"calibrated_on": NOT_MEASURED})
    if measured.basis != sections.basis:
        return sections.model_copy(update={"calibrated_on": _LAPSED})
    shortest, longest = measured.images
    if not shortest <= sections.images <= longest:
        why = f"This model's measurement holds for exams of {shortest:,} to {longest:,} images, {_ROUGH}"
        return sections.model_copy(update={"calibrated_on": why})
    landmarks = {
        name: mark and _measured(mark, measured.landmarks.get(name), sections.images)
        for name, mark in sections.landmarks.items()
    }
    return sections.model_copy(
        update={"landmarks": landmarks, "calibrated_on": " ".join(describe_measurement(measured))}
    )


def _measured(mark: Landmark, accuracy: LandmarkAccuracy | None, images: int) -> Landmark:
    if not mark.clear or accuracy is None or accuracy.reach is None:
        return mark
    interval = (max(1, mark.image - accuracy.reach), min(images - 1, mark.image + accuracy.reach))
    confidence = "high" if is_earned(accuracy) else "low"
    return mark.model_copy(update={"interval": interval, "rough": False, "confidence": confidence})


def describe_measurement(measured: LandmarkMeasurement | None) -> list[str]:
    """A sentence for each landmark: how it fared, and what `high` still takes."""
    if measured is None:
        return [NOT_MEASURED]
    return [_describe(LANDMARK_WORDS[name], accuracy) for name, accuracy in measured.landmarks.items()]


def _describe(landmark: str, accuracy: LandmarkAccuracy) -> str:
    if not accuracy.exams:
        return f"The {landmark} stays low: the model gave it without a doubt in no left-out exam."
    record = f"The {landmark} was right in {accuracy.right} of {accuracy.exams} left-out exams"
    if is_earned(accuracy):
        return f"{record}, which earns high."
    for more in range(1, 2 * FEWEST_EXAMS):
        if is_earned(LandmarkAccuracy(exams=accuracy.exams + more, right=accuracy.right + more)):
            return f"{record}, and stays low until it is right in {more} more."
    return f"{record}, and stays low: high takes 9 in 10."
