"""Learn a small finding from the second look's patches inside its boxes.

Features of a whole frame say mostly whose gut it is. A box says which few patches matter.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from villus.imaging import OpticalField, Pixels
from villus.labels.boxes import Box
from villus.models import Floats, Model
from villus.models.second_look import find_spot

FEWEST_BOXED = 3
_OTHER_PATCHES = 4000
_SHRINKAGE = 5.0  # In mean variances. Only the few directions in which patches differ most are discounted.


@dataclass(frozen=True)
class CloseUp:
    """One frame's patches, and what lies in its boxes."""

    patches: NDArray[np.float16] | None
    """(rows, columns, channels). A taught model does not keep these."""
    boxed: dict[str, Floats] = field(default_factory=dict)
    """For each class with a box: the mean of the patches in it, then half its side as a share of the view."""

    @classmethod
    def of(cls, model: Model, view: Pixels, lens: OpticalField, boxes: Iterable[Box]) -> "CloseUp":
        """`view` is of `lens`, at the second look's side. The boxes are in the pixels of the whole frame."""
        patches, boxed = model.second_look.patches(view)[0], dict[str, list[Floats]]()
        size = len(patches)
        middles = (np.arange(size) + 0.5) / size
        for box in boxes:
            corners = (np.reshape(box[1:], (2, 2)) - (lens.left, lens.top)) / (lens.width, lens.height)
            middle, sides = corners.clip(0, 1).mean(axis=0), np.ptp(corners.clip(0, 1), axis=0)
            # A box's corners hold little of the lesion.
            across, down = np.exp(
                -(((middles - middle[:, None]) / (sides[:, None] / 4).clip(0.5 / size)) ** 2) / 2
            )
            inside = np.einsum("y,x,yxc->c", down / down.sum(), across / across.sum(), patches)
            boxed.setdefault(box.finding, []).append(np.r_[inside, sides.mean() / 2])
        means = {label: np.asarray(np.mean(some, axis=0), np.float32) for label, some in boxed.items()}
        return cls(patches.astype(np.float16), means)


def seek(spot: Floats, frames: Sequence[CloseUp | None]) -> Floats:
    """Each frame's score and box, as `Looks.spots` has them. NaN for one without patches."""
    found = np.full((len(frames), 5), np.nan, np.float32)
    for row, frame in enumerate(frames):
        if frame and frame.patches is not None:
            found[row] = find_spot(frame.patches[None], spot)[0]
    return found


def fit_spot(boxed: Floats, worth: Floats, others: Sequence[NDArray[np.float16]]) -> Floats:
    """One of `LookHead.spots`: the linear discriminant of what lies in the boxes against other frames' patches."""
    rng, each = np.random.default_rng(0), max(1, _OTHER_PATCHES // len(others))
    flat = (one.reshape(-1, one.shape[-1]) for one in others)
    patches = np.concatenate([rng.permutation(one)[:each] for one in flat], dtype=np.float32)
    usual = patches.mean(axis=0)
    patches -= usual
    covariance = patches.T @ patches / len(patches)
    covariance[np.diag_indices_from(covariance)] += _SHRINKAGE * covariance.diagonal().mean() + 1e-9
    weights = np.linalg.solve(covariance, np.average(boxed[:, :-1], axis=0, weights=worth) - usual)
    return np.r_[weights, np.median(boxed[:, -1])].astype(np.float32)
