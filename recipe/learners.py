"""The two networks as they learn: what each answers, and which of its weights move how fast."""

from dataclasses import dataclass

import torch
from patches import Patches
from torch import Tensor, nn
from torch.nn import functional
from views import Views

from villus.labels import LabelTable
from villus.training.cells import CellHead, cells_loss, frame_logits, naming_loss
from villus.training.locating import locating_loss
from villus.training.networks import Network

SCENES = ("organ", "motility")
_USUAL_LOGIT = -6.0


@dataclass(frozen=True)
class Answers:
    """What a network makes of some views."""

    logits: dict[str, Tensor]
    """For each task, with equal priors for the `SCENES`."""
    cells: Tensor
    features: Tensor
    """(views, channels, rows, columns)"""
    reaches: Tensor | None = None


class Large(nn.Module):
    """The second look. Its heads for the `SCENES` serve only to teach."""

    def __init__(
        self, table: LabelTable, patches: Patches, layer_decay: float = 0.85, scenes: float = 1.0
    ) -> None:
        super().__init__()
        sizes = {task: len(labels.classes) for task, labels in table.tasks.items()}
        self.patches, self.cells, self.layer_decay = (
            patches,
            CellHead(patches.channels, sizes["findings"]),
            layer_decay,
        )
        self.scenes = nn.ModuleDict({task: nn.Linear(patches.channels, sizes[task]) for task in SCENES})
        self.pull = scenes

    def forward(self, pixels: Tensor) -> Answers:
        patches = self.patches(pixels.permute(0, 2, 3, 1))
        cells, reaches = (part.float() for part in self.cells(patches))
        whole = patches.mean(dim=(1, 2))
        whole = functional.dropout(whole.detach().lerp(whole, self.pull), 0.2, self.training)
        logits = {task: head(whole).float() for task, head in self.scenes.items()}
        last = patches[..., -self.patches.vit.embed_dim :].permute(0, 3, 1, 2)
        return Answers(logits | {"findings": frame_logits(cells)}, cells, last, reaches)

    def findings_loss(self, answers: Answers, batch: Views) -> Tensor:
        return cells_loss(answers.cells, answers.reaches, batch["findings"], batch["spots"])

    def pace_of(self, name: str) -> float | None:
        """A backbone weight's share of the backbone's rate: less, the nearer to the pixels. None for a head's."""
        if not name.startswith("patches."):
            return None
        depth = int(name.split(".")[3]) + 1 if ".blocks." in name else 0
        return self.layer_decay ** (len(self.patches.vit.blocks) - depth)


class Small(nn.Module):
    """The first pass."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.cell_bias = nn.Parameter(torch.full_like(network.heads["findings"].bias, _USUAL_LOGIT))

    def forward(self, pixels: Tensor) -> Answers:
        pixels, side = pixels.float(), self.network.trunk.side
        views = functional.interpolate(pixels, side, mode="bilinear")
        if self.training:  # A large frame is halved before it is scaled, which leaves it smoother.
            smooth = functional.interpolate(pixels, side, mode="bilinear", antialias=True)
            views = views.lerp(smooth, torch.rand_like(views[:, :1, :1, :1]))
        _, logits, spatial = self.network(views.permute(0, 2, 3, 1).contiguous())
        # The head's own weights on each cell: this is the heat map that users see.
        kernel = self.network.heads["findings"].weight.unflatten(1, (2, -1)).sum(dim=1)
        cells = functional.conv2d(spatial, kernel[..., None, None], self.cell_bias)
        return Answers({task: said.float() for task, said in logits.items()}, cells.float(), spatial)

    def findings_loss(self, answers: Answers, batch: Views) -> Tensor:
        naming = naming_loss(answers.logits["findings"], batch["findings"])
        return 0.6 * naming + 0.4 * locating_loss(answers.cells, batch["findings"], batch["spots"])

    def pace_of(self, name: str) -> float | None:
        return None
