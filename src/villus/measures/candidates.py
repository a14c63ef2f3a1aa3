"""Which few images of an exam get a second look."""

import numpy as np
from numpy.typing import NDArray

from villus.measures.spans import Marks
from villus.models import Floats, Scenes, SecondLookRecord, Task, log_odds

_LONGEST_STRETCH = 16
LEAST_SUSPICION = -2.5  # In log-odds from the threshold. About a third of normal frames reach this.
_REACH = 300  # Images. The capsule seldom swings back to a place after this many.
_COST = 4  # In log-odds: what a look takes off the claim of an identical image beside it.
_PEAK_REACH = 50  # Images. One lesion often raises the suspicion for so long, as it slips in and out of view.
_BESIDE_A_PEAK = 0.5  # Not less: it may be another lesion, and an exam full of alarms would then lose it.


def looks_allowed(images: int) -> int:
    """380 for a whole exam, which is what its time allows, and a larger share of a short one."""
    return min(100 + images // 140, 200 + images // 320)


def stretch_of(images: int, looks: int) -> int:
    """Of each so many images in a row, only the most suspicious can be a candidate."""
    stretch = _LONGEST_STRETCH
    while stretch > 1 and images < 3 * stretch * looks:
        stretch //= 2
    return stretch


def suspicion_of(task: Task, second: SecondLookRecord, first: Floats) -> Floats:
    """Each image's log-odds over the first pass's threshold, for the likeliest class that the second look knows."""
    margins = log_odds(first) - log_odds(np.array(task.thresholds or 0.5, np.float32))
    return np.asarray(margins.max(axis=1, where=np.isin(task.classes, second.classes), initial=-np.inf))


def exam_candidates(
    task: Task, second: SecondLookRecord, first: Floats, seen: Marks, features: NDArray[np.floating]
) -> NDArray[np.int64]:
    """The images of an exam that get a second look, from the first pass's findings and features."""
    suspicion = np.where(seen, suspicion_of(task, second, first), -np.inf)
    return choose_candidates(suspicion, features, looks_allowed(len(seen)))


def taught_candidates(
    tasks: dict[str, Task], scores: dict[str, Floats], seen: Marks, features: NDArray[np.floating]
) -> NDArray[np.int64]:
    """The further images that get a second look for taught classes, which share half as many as the findings get."""
    suspicion = np.full(len(seen), -np.inf, np.float32)
    for name, task in tasks.items():
        for label in task.taught_looks:
            place = task.classes.index(label)
            bar = log_odds(np.array(task.thresholds, np.float32))[place]
            suspicion[seen] = np.maximum(suspicion, log_odds(scores[name][:, place]) - bar)[seen]
    if np.isneginf(suspicion).all():
        return np.zeros(0, np.int64)
    return choose_candidates(suspicion, features, looks_allowed(len(seen)) // 2)


def choose_candidates(suspicion: Floats, features: NDArray[np.floating], count: int) -> NDArray[np.int64]:
    """Up to `count` images, in order: the most suspicious, but not the same scene over and over.

    `suspicion` is each image's log-odds over the first pass's threshold, and -inf where it cannot be judged.
    Each image chosen lowers the claim of those near it that look alike, so a long bleed or a stretch of
    stool cannot use up the looks. An image beside a more suspicious one claims half its excess over the threshold.
    """
    stretch = stretch_of(len(suspicion), count)
    stretches = np.pad(suspicion, (0, -len(suspicion) % stretch), constant_values=-np.inf).reshape(
        -1, stretch
    )
    images = stretch * np.arange(len(stretches)) + stretches.argmax(axis=1)
    images = images[suspicion[images] > LEAST_SUSPICION]
    claims, scenes, chosen = suspicion[images], Scenes(features).directions(images), []
    around = (images[:, None] + np.arange(-_PEAK_REACH, _PEAK_REACH + 1)).clip(0, len(suspicion) - 1)
    claims[(claims > 0) & (claims < suspicion[around].max(axis=1))] *= _BESIDE_A_PEAK
    for _ in range(min(count, len(images))):
        best = int(claims.argmax())
        chosen.append(images[best])
        near = slice(*images.searchsorted((images[best] - _REACH, images[best] + _REACH)))
        likeness = (scenes[near] @ scenes[best]).clip(0) ** 4
        claims[near] -= _COST * likeness * (1 - np.abs(images[near] - images[best]) / _REACH)
        claims[best] = -np.inf
    return np.sort(np.array(chosen, np.int64))
