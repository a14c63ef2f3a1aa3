"""The trained half of the second look: a small network that finds lesions among a frozen backbone's patches."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from villus.labels import UNKNOWN
from villus.models import Head
from villus.models.second_look import TOP_CELLS
from villus.training.lesions import Spots
from villus.training.locating import gaps_to_boxes, locating_loss

_WIDTH = 96
_DROPPED = 0.2
_USUAL_REACH = 0.1
_USUAL_LOGIT = -5.0


class CellHead(nn.Module):
    """Patches (frames, rows, columns, channels) to the `cells` and `reaches` of `read_cells`."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(channels, _WIDTH, 1)
        # No cell sees the whole scene: given that, a head learns which patients have lesions.
        self.around = nn.Sequential(
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, groups=_WIDTH), nn.Conv2d(_WIDTH, _WIDTH, 1), nn.ReLU()
        )
        self.cells = nn.Conv2d(_WIDTH, classes, 1)
        self.reaches = nn.Conv2d(_WIDTH, 4, 1)
        nn.init.constant_(self.cells.get_parameter("bias"), _USUAL_LOGIT)
        for parameter in self.reaches.parameters():
            nn.init.zeros_(parameter)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        # Dropping channels from the weights costs far less than dropping them from the patches.
        kept = functional.dropout(torch.ones(patches.shape[-1], 1, 1), _DROPPED, self.training)
        hidden = functional.conv2d(patches.permute(0, 3, 1, 2), self.narrow.weight * kept, self.narrow.bias)
        hidden = hidden.relu()
        hidden = hidden + self.around(hidden)
        return self.cells(hidden), _USUAL_REACH * (1 + self.reaches(hidden))


class Ensemble(nn.Module):
    """The mean of several heads, for some of their classes and calibrated by `scaling`, and perhaps the organs."""

    def __init__(self, heads: Sequence[CellHead], scaling: Head, organs: Head | None) -> None:
        super().__init__()
        self.heads, self.scaling = nn.ModuleList(heads), _linear(scaling)
        self.organs = _linear(organs) if organs else None

    def forward(self, patches: Tensor) -> tuple[Tensor, ...]:
        answers = [head(patches) for head in self.heads]
        cells, reaches = (torch.stack(parts).mean(dim=0) for parts in zip(*answers, strict=True))
        cells = self.scaling(cells.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        if self.organs is None:
            return cells, reaches
        return cells, reaches, self.organs(patches.mean(dim=(1, 2)))


def _linear(head: Head) -> nn.Linear:
    layer = nn.Linear(*head.weight.shape[::-1])
    layer.load_state_dict({"weight": torch.tensor(head.weight), "bias": torch.tensor(head.bias)})
    return layer


def cells_loss(cells: Tensor, reaches: Tensor, values: NDArray[np.int8], spots: Sequence[Spots]) -> Tensor:
    """Each frame's findings must be named, from evidence inside their boxes, and the boxes drawn."""
    logits = cells.flatten(2).topk(TOP_CELLS).values.mean(dim=2)
    yes, known = (torch.from_numpy(marks).float() for marks in (values == 1, values != UNKNOWN))
    naming = functional.binary_cross_entropy_with_logits(logits, yes, known, reduction="sum") / len(cells)
    inside = torch.from_numpy(gaps_to_boxes(spots, cells.shape) <= 0).flatten(2)
    filling = (functional.softplus(-cells.flatten(2)) * inside).sum(dim=2) / inside.sum(dim=2).clamp(min=1)
    locating = locating_loss(cells, values, spots)
    return naming + locating / 2 + filling.sum(dim=1).mean() / 4 + _drawing_loss(reaches, spots)


def _drawing_loss(reaches: Tensor, spots: Sequence[Spots]) -> Tensor:
    """The error of each cell in a box about that box's edges, as a share of its size. Each box weighs the same."""
    size = reaches.shape[-1]
    x, y = np.meshgrid(*[(np.arange(size) + 0.5) / size] * 2)
    wanted, weights = np.zeros(reaches.shape, np.float32), np.zeros((len(spots), 1, size, size), np.float32)
    for frame, boxes in enumerate(spots):
        for _, middle_x, middle_y, across, down in sorted(boxes.tolist(), key=lambda box: -box[3] * box[4]):
            left, top = x - middle_x + across, y - middle_y + down
            edges = np.stack([left, top, 2 * across - left, 2 * down - top])
            inside = edges.min(axis=0) > 0
            wanted[frame][:, inside] = edges[:, inside]
            weights[frame, 0, inside] = 1 / (max(1, inside.sum()) * (across + down))
    return ((reaches - torch.from_numpy(wanted)).abs() * torch.from_numpy(weights)).sum() / (2 * len(spots))
