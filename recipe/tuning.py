"""Tune the second look, backbone and head, on capsule frames."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from patches import Patches
from torch import Tensor, nn
from torch.nn import functional

from villus.labels import LabelTable
from villus.progress import Progress
from villus.training.batches import Batches
from villus.training.cells import CellHead, cells_loss
from villus.training.checkpoints import save_checkpoint
from villus.training.locating import as_shown, stack_spots
from villus.training.objective import equal_priors_loss
from villus.training.patches import DINOV2_SIDE

SCENES = ("organ", "motility")
_BATCH, _UNCHANGED = 16, 0.25
_FROZEN_BLOCKS = 4  # The first ones. That saves a fifth of the time.
_LAYER_DECAY = 0.85  # Each block learns so much more slowly than the next.
_SCENES_WEIGHT = 0.3  # Of each, beside 1 for the findings.
_SAVE_EVERY = 50  # Steps.


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How long and how fast to tune."""

    steps: int
    head_rate: float
    backbone_rate: float
    seed: int


class Look(nn.Module):
    """A backbone with its heads. That for motility is never exported: it keeps the scene in the features."""

    def __init__(self, table: LabelTable, patches: Patches) -> None:
        super().__init__()
        sizes = {task: len(labels.classes) for task, labels in table.tasks.items()}
        self.patches, self.cells = patches, CellHead(patches.channels, sizes["findings"])
        self.scenes = nn.ModuleDict({task: nn.Linear(patches.channels, sizes[task]) for task in SCENES})
        patches.requires_grad_(False).vit.blocks[_FROZEN_BLOCKS:].requires_grad_()

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Cells, reaches, and the logits of the `SCENES`, for equal priors."""
        with torch.autocast(pixels.device.type, torch.bfloat16):
            patches = self.patches(pixels)
            cells, reaches = self.cells(patches)
            whole = functional.dropout(patches.mean(dim=(1, 2)), 0.2, self.training)
            logits = {task: head(whole).float() for task, head in self.scenes.items()}
        return cells.float(), reaches.float(), logits


def tune(
    look: Look,
    table: LabelTable,
    chances: NDArray[np.float64],
    plan: Plan,
    checkpoint: Path,
    progress: Progress,
) -> None:
    """Train in place, on a GPU if there is one. The same call resumes from the checkpoint, or takes its result."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    optimiser, done = _optimiser(look.to(device).train(), plan), 0
    for block in look.patches.vit.blocks:
        block.attn.fused_attn = device.type == "cuda"  # On a CPU, plain products take a third of its time.
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, device)
        for part, state in zip((look, optimiser), states, strict=True):
            part.load_state_dict(state)
    shares = {task: torch.tensor(chances @ (table.tasks[task].values == 1)).float() for task in SCENES}
    priors = {task: (share / share.sum()).log().to(device) for task, share in shares.items()}
    batches = Batches(table, chances, DINOV2_SIDE, _BATCH, "capsule", plan.seed, unchanged=_UNCHANGED)
    for step, (rows, frames) in enumerate(batches.between(done, plan.steps, threads=2), done + 1):
        torch.manual_seed(hash((plan.seed, step)))
        for group in optimiser.param_groups:
            rise = np.interp(step / plan.steps, group["rising"], (0, 1))
            group["lr"] = float(group["peak"] * rise * (1 + math.cos(math.pi * step / plan.steps)) / 2)
        cells, reaches, logits = look(torch.from_numpy(np.stack([one.view for one in frames])).to(device))
        shown = torch.from_numpy(as_shown(table.tasks["findings"].values[rows], frames)).to(device)
        loss = cells_loss(cells, reaches, shown, stack_spots([one.spots for one in frames]).to(device))
        for task, prior in priors.items():
            yes = torch.from_numpy(table.tasks[task].values[rows] == 1).float().to(device)
            misses = equal_priors_loss(logits[task], yes, prior)
            loss = loss + _SCENES_WEIGHT * (misses * yes.any(dim=1)).mean()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(look.parameters(), 5.0, foreach=True)
        optimiser.step()
        if step % _SAVE_EVERY == 0 or step == plan.steps:
            save_checkpoint((step, look.state_dict(), optimiser.state_dict()), checkpoint)
        progress("Tuning the second look", step, plan.steps)
    look.cpu().eval()


def _optimiser(look: Look, plan: Plan) -> torch.optim.AdamW:
    """Each group has its `peak` rate, and the shares of the run between which it is `rising` to that."""
    groups, blocks = [], len(look.patches.vit.blocks)
    for name, weight in look.named_parameters():
        if not weight.requires_grad:
            continue
        peak, rising = plan.head_rate, (0, 0.03)
        if name.startswith("patches."):  # It starts late, so that a head that knows nothing cannot spoil it.
            depth = int(name.split(".")[3]) + 1
            peak, rising = plan.backbone_rate * _LAYER_DECAY ** (blocks - depth), (0.03, 0.13)
        groups.append(
            {"params": weight, "weight_decay": 0.05 * (weight.ndim > 1), "peak": peak, "rising": rising}
        )
    return torch.optim.AdamW(groups, fused=True)
