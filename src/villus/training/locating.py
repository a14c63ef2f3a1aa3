"""The loss that makes the evidence for a finding lie in its boxes."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from villus.labels import UNKNOWN
from villus.training.lesions import Frame, Spots

# In cells from a box's edge. Between the two, a cell is asked nothing: boxes are never exact.
_INSIDE, _OUTSIDE = 0.5, 1.2
_NEVER = -50.0


def as_shown(values: NDArray[np.int8], frames: Sequence[Frame]) -> NDArray[np.int8]:
    """The findings of augmented frames: a graft adds one, healing takes one, and one out of view is unknown."""
    values = values.copy()
    for row, frame in zip(values, frames, strict=True):
        places, centres, halves = np.split(frame.spots, (1, 3), axis=1)
        inward = (0.5 - centres) / (np.linalg.norm(0.5 - centres, axis=1, keepdims=True) + 1e-9)
        probes = np.floor((centres + inward * halves.min(axis=1, keepdims=True) / 2) * len(frame.view))
        within = ((probes >= 0) & (probes < len(frame.view))).all(axis=1)
        x, y = probes[within].astype(int).T
        if frame.healed is not None:
            row[frame.healed] = 0
        row[places[:, 0].astype(int)] = UNKNOWN
        row[places[within, 0][frame.view[y, x].any(axis=1)].astype(int)] = 1
    return values


def stack_spots(spots: Sequence[Spots]) -> Tensor:
    """(frames, boxes, 5), filled up with boxes of no size and of class -1."""
    stacked = np.zeros((len(spots), max(1, *map(len, spots)), 5), np.float32)
    stacked[..., 0] = -1
    for row, boxes in zip(stacked, spots, strict=True):
        row[: len(boxes)] = boxes
    return torch.from_numpy(stacked)


def locating_loss(cells: Tensor, values: Tensor, gaps: Tensor) -> Tensor:
    """`cells` is (frames, classes, height, width), in logits, and `gaps` are their `gaps_to_boxes`.

    A finding with no box may be anywhere.
    """
    yes, no = values == 1, values == 0
    cells = cells.flatten(2).float()
    inside = cells.masked_fill(gaps > _INSIDE, _NEVER).logsumexp(2)
    outside = cells.masked_fill(~((gaps > _OUTSIDE) | no[..., None]), _NEVER).logsumexp(2)
    found = functional.softplus(-inside) + (cells.logsumexp(2) - inside) / 2
    # Beside a boxed lesion there may be another that has no box, so evidence there costs half.
    return (found * yes + functional.softplus(outside) * (no + yes / 2)).sum(dim=1).mean()


def gaps_to_boxes(spots: Tensor, shape: Sequence[int]) -> Tensor:
    """How many cells lie between each cell and the nearest box of each class; NaN where a class has none.

    The result is (frames, classes, cells).
    """
    gaps = -reaches_to_edges(spots, shape[-1]).amin(dim=2, keepdim=True) * shape[-1]
    of_class = spots[..., :1] == torch.arange(shape[1], device=spots.device)
    return gaps.flatten(3).where(of_class[..., None], torch.inf).amin(dim=1).nan_to_num(posinf=torch.nan)


def reaches_to_edges(spots: Tensor, size: int) -> Tensor:
    """(frames, boxes, 4, size, size): from each cell to each box's left, top, right and bottom; negative beyond it."""
    middles = (torch.arange(size, device=spots.device) + 0.5) / size
    offsets = torch.stack(torch.meshgrid(middles, middles, indexing="xy")) - spots[..., 1:3, None, None]
    halves = spots[..., 3:, None, None]
    return torch.cat([halves + offsets, halves - offsets], dim=2)
