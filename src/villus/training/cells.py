"""The second look's head: a small network that finds lesions among a backbone's patches."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from villus.labels import UNKNOWN
from villus.models import Head
from villus.models.second_look import TOP_CELLS
from villus.training.locating import gaps_to_boxes, locating_loss, reaches_to_edges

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
        kept = functional.dropout(patches.new_ones(patches.shape[-1], 1, 1), _DROPPED, self.training)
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


def cells_loss(cells: Tensor, reaches: Tensor, values: Tensor, spots: Tensor) -> Tensor:
    """Each frame's findings must be named, from evidence inside their boxes, and the boxes drawn."""
    logits = cells.flatten(2).topk(TOP_CELLS).values.mean(dim=2)
    yes, known = (values == 1).float(), (values != UNKNOWN).float()
    naming = functional.binary_cross_entropy_with_logits(logits, yes, known, reduction="sum") / len(cells)
    gaps = gaps_to_boxes(spots, cells.shape)
    inside = gaps <= 0
    filling = (functional.softplus(-cells.flatten(2)) * inside).sum(dim=2) / inside.sum(dim=2).clamp(min=1)
    locating = locating_loss(cells, values, gaps)
    return naming + locating / 2 + filling.sum(dim=1).mean() / 4 + _drawing_loss(reaches, spots)


def _drawing_loss(reaches: Tensor, spots: Tensor) -> Tensor:
    """The error of each cell about the smallest box around it, as a share of its size. Each box weighs the same."""
    wanted, halves = reaches_to_edges(spots, reaches.shape[-1]), spots[..., 3:, None, None]
    inside = wanted.amin(dim=2) > 0
    weights = inside / (inside.sum(dim=(2, 3), keepdim=True) * halves.sum(dim=2)).clamp(min=1e-6)
    smallest = halves.prod(dim=2).where(inside, torch.inf).argmin(dim=1, keepdim=True)
    errors = (reaches[:, None] - wanted).abs().sum(dim=2) * weights
    return errors.gather(1, smallest).sum() / (2 * len(spots))
