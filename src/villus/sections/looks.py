"""The second look's say on the organs: which images it sees, and how those few speak for the rest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.models import Floats, Scenes, Task, both_networks
from villus.sections.result import Sections

_BLOCK = 4096
_SAMPLE = 24
_EACH_SIDE = 5
"""Looks on each side of a junction, ever further from it, out to half the sample's spacing."""
_NEIGHBOURS = 4
"""So many looks before an image, and as many after it, speak for it."""
_SHARPNESS = 5.0
"""How much more a look counts for a scene like its own: e to this power, against an unrelated one."""


def organ_candidates(sections: Sections, seen: NDArray[np.bool_]) -> NDArray[np.int64]:
    """An even sample of the images that were seen, and some around each junction that the first pass found."""
    images = np.flatnonzero(seen)
    if not len(images):
        return images
    spacing = len(images) / _SAMPLE
    steps = np.ceil(spacing / 2 / 3.0 ** np.arange(_EACH_SIDE))
    marks = [mark.image for mark in sections.landmarks.values() if mark] + list(sections.possible.values())
    around = images.searchsorted(marks)[:, None] + np.r_[-steps, steps - 1]
    places = np.r_[(np.arange(_SAMPLE) + 0.5) * spacing, around.ravel()].astype(int)
    return np.unique(images[places.clip(0, len(images) - 1)])


@dataclass(frozen=True)
class OrganLooks:
    """What the second look said of the organs in some images of an exam."""

    images: NDArray[np.int64]
    """In order."""
    logits: Floats
    network: str
    """A hash of what looked."""

    def applied_to(self, task: Task, first: Floats, features: NDArray[np.floating]) -> Floats:
        """Every image's organ probabilities, from the first pass's and its features.

        An image takes the answers of the looks nearby, as far as their scenes are like its own. One that is
        unlike them all keeps the first pass's.
        """
        # The decoder will take these off again. The second look never had them.
        logits = self.logits + np.array(task.decoder_shifts or 0, np.float32)
        scenes, said = Scenes(features), np.log(first + np.float32(1e-9))
        looked = scenes.directions(self.images)
        starts = np.unique(np.r_[self.images, np.arange(0, len(first), _BLOCK)])
        for start, stop in zip(starts, np.r_[starts[1:], len(first)], strict=True):
            place = int(self.images.searchsorted(start, "right"))
            near = slice(max(0, place - _NEIGHBOURS), place + _NEIGHBOURS)
            likeness = scenes.directions(np.arange(start, stop)) @ looked[near].T
            weights = np.exp(_SHARPNESS * likeness)
            said[start:stop] = (said[start:stop] + weights @ logits[near]) / (
                1 + weights.sum(axis=1, keepdims=True)
            )
        return both_networks(first, said)
