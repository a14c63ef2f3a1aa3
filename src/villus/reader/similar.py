"""Frames like this one, from stored features alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from villus.errors import StudyError
from villus.studies import Study

_FOUND = 24
_BLOCK = 4096
_MOST_APART = 30


@dataclass(frozen=True)
class Match:
    study: str
    """Its key."""
    name: str
    frame: int
    likeness: float


def similar_frames(study: Study, frame: int, among: Iterable[tuple[str, Study]]) -> list[Match]:
    """The nearest by the angle between features, seen from this exam's mean.

    The frame's own neighbours are left out, and so are those of each match: they would fill the list.
    """
    image, features, lost = study.image_at(frame), study.features(), study.arrays["lost"]
    if lost[image]:
        raise StudyError(f"Frame {frame} is lost, so nothing is like it. Choose a neighbour.")
    readable = np.flatnonzero(~lost)
    centre = features[readable[:: len(readable) // _BLOCK + 1]].mean(axis=0, dtype=np.float32)
    query = features[image] - centre
    query /= max(float(np.linalg.norm(query)), 1e-9)
    matches = []
    for key, other in among:
        features, apart = other.features(), min(_MOST_APART, other.manifest.images // 100)
        likeness = np.empty(len(features), np.float32)
        for start in range(0, len(features), _BLOCK):
            block = features[start : start + _BLOCK] - centre
            lengths = np.sqrt(np.einsum("ij,ij->i", block, block)).clip(1e-9)
            likeness[start : start + _BLOCK] = block @ query / lengths
        likeness[other.arrays["lost"]] = -np.inf
        if other.folder == study.folder:
            likeness[max(0, image - apart) : image + apart + 1] = -np.inf
        for _ in range(_FOUND):
            best = int(likeness.argmax())
            if likeness[best] <= 0:
                break
            matches.append(Match(key, other.name, int(other.frames[best]), round(float(likeness[best]), 3)))
            likeness[max(0, best - apart) : best + apart + 1] = -np.inf
    return sorted(matches, key=lambda match: -match.likeness)[:_FOUND]
