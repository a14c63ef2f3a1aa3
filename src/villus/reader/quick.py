"""The quick read: which images to show so that little is seen twice and no episode is missed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from villus.measures import DARK, Marks
from villus.studies import Episode, Study
from villus.vocabulary import OBSCURED

PACES = {"careful": 0.04, "brisk": 0.07, "fastest": 0.12}
"""How far the view must change from one shown image to the next; unrelated views differ by about 0.16."""
_OBSCURED_WEIGHT = 0.15  # Never 0: old blood can pass for turbid content.
_LONGEST_SCENE = 50


def obscured_images(study: Study) -> Marks:
    """Lost, black, or behind bubbles or turbid content. An unfamiliar image is not: it may be a rare lesion."""
    dark = study.arrays["colour"].max(axis=1) < DARK
    return study.arrays["lost"] | dark | study.content.showing(*OBSCURED)


def quick_read(study: Study, episodes: Sequence[Episode], *, pace: str = "brisk") -> Marks:
    """Marks every image of every episode, and the most suspicious image of each scene.

    A scene is a stretch in which the view hardly changes. Changes in an obscured view count for less.
    """
    step, obscured = PACES[pace], obscured_images(study)
    change, drift = study.arrays["change"], study.arrays["drift"]
    # A resting capsule trembles: each image differs from the last, but no more from the one ten before.
    motion = np.where(change >= step, 1, np.minimum(change, drift / 4) / step).astype(np.float64)
    motion = np.maximum(np.where(obscured, _OBSCURED_WEIGHT * motion, motion), 1 / _LONGEST_SCENE)
    scene = np.floor(motion.cumsum() + 1e-6)
    order = np.lexsort((-_suspicion(study), obscured, scene))
    shown = np.zeros(len(scene), bool)
    shown[order[np.diff(scene, prepend=-1) > 0]] = True
    shown &= ~study.arrays["lost"]
    for episode in episodes:
        shown[study.image_at(episode.start) : study.image_at(episode.end) + 1] = True
    return shown


def _suspicion(study: Study) -> NDArray[np.floating]:
    """How near each image comes to any finding's threshold."""
    nearness = np.zeros(study.manifest.images, np.float32)
    for name, task in study.tasks.items():
        for threshold, chance in zip(task.thresholds or (), study.scores[name].T, strict=False):
            nearness = np.fmax(nearness, chance / max(threshold, 1e-6))
    return np.where(study.arrays["lost"], -1, nearness)
