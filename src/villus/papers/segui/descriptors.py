"""The paper's hand-crafted descriptors: GIST, 128 colour words and 128 SIFT words."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import MiniBatchKMeans

from villus.cores import ordered_map
from villus.imaging import Pixels, load_view
from villus.models import Floats
from villus.papers.segui.gist import gist
from villus.progress import Progress, silent
from villus.training.segui.channels import CROP, SIDE

WORDS = 128
_BATCH = 16
_SAMPLE_FRAMES = 400
_SAMPLE_PIXELS = 250
_SIFT_STEP_PX = 8
_SIFT_SIZE = 4.0  # OpenCV's cells are 1.5 times this wide, so a patch is 24 px.


@dataclass(frozen=True)
class Vocabulary:
    """The k-means centres of a sample of pixels, and of SIFT descriptors."""

    colours: Floats
    patches: Floats


def load_crops(paths: Sequence[Path]) -> Pixels:
    """What the networks see too: the central 100 px of each 128 px view."""
    centre = slice((SIDE - CROP) // 2, (SIDE + CROP) // 2)
    return np.stack([load_view(path, SIDE)[centre, centre] for path in paths])


def learn_vocabulary(paths: Sequence[Path], *, seed: int = 0) -> Vocabulary:
    """Learn both sets of words from a random sample of these frames. Give training frames only."""
    rng = np.random.default_rng(seed)
    sample = [paths[row] for row in rng.permutation(len(paths))[:_SAMPLE_FRAMES]]
    crops = load_crops(sample)
    pixels = rng.choice(crops.reshape(-1, 3), len(crops) * _SAMPLE_PIXELS)
    patches = np.concatenate(list(ordered_map(_dense_sift, _greys(crops))))
    clusters = MiniBatchKMeans(WORDS, batch_size=4096, reassignment_ratio=0, random_state=seed)
    return Vocabulary(*(clusters.fit(one.astype(np.float32)).cluster_centers_ for one in (pixels, patches)))


def describe(crops: Pixels, vocabulary: Vocabulary) -> dict[str, Floats]:
    """Each descriptor of a batch of crops, (frames, values)."""
    greys = _greys(crops)
    return {
        "GIST": gist(greys),
        "SIFT": np.stack([_word_shares(_dense_sift(grey), vocabulary.patches) for grey in greys]),
        "COLOR": np.stack([_word_shares(crop.reshape(-1, 3), vocabulary.colours) for crop in crops]),
    }


def describe_files(
    paths: Sequence[Path], vocabulary: Vocabulary, *, threads: int | None = None, progress: Progress = silent
) -> dict[str, Floats]:
    """`describe` for image files, a batch to each core."""

    def work(start: int) -> dict[str, Floats]:
        return describe(load_crops(paths[start : start + _BATCH]), vocabulary)

    batches = []
    for batch in ordered_map(work, range(0, len(paths), _BATCH), threads=threads):
        batches.append(batch)
        progress("Describing frames", min(len(batches) * _BATCH, len(paths)), len(paths))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _greys(crops: Pixels) -> NDArray[np.uint8]:
    return np.stack([cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY) for crop in crops])


def _dense_sift(grey: NDArray[np.uint8]) -> Floats:
    """Upright descriptors on a grid: on smooth mucosa, SIFT's own detector finds next to nothing."""
    places = range(6, len(grey) - 4, _SIFT_STEP_PX)
    points = [cv2.KeyPoint(x, y, _SIFT_SIZE, 0) for y in places for x in places]
    return np.asarray(cv2.SIFT.create().compute(grey, points)[1], np.float32)


def _word_shares(points: NDArray[np.number], words: Floats) -> Floats:
    nearness = points.astype(np.float32) @ words.T
    nearness -= (words**2).sum(axis=1) / 2
    return (np.bincount(nearness.argmax(axis=1), minlength=len(words)) / len(points)).astype(np.float32)
