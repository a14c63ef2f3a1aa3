"""How alike the images of one exam are, by the first pass's features."""

import numpy as np
from numpy.typing import NDArray

from villus.models.heads import Floats


class Scenes:
    """`features` has a row for each image, NaN if it is lost, and may lie on disk."""

    def __init__(self, features: NDArray[np.floating]) -> None:
        sample = np.asarray(features[:: len(features) // 2000 + 1], np.float32)
        readable = sample[np.isfinite(sample[:, 0])]
        self._features, self._usual = features, readable.sum(axis=0) / max(1, len(readable))

    def directions(self, images: NDArray[np.int64]) -> Floats:
        """How these images differ from the usual one, as unit vectors: their products say how alike they are."""
        offsets = np.asarray(self._features[images], np.float32) - self._usual
        return offsets / (np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-6)
