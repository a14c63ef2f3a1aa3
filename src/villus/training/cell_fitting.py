"""Fit one of the second look's heads for findings."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from villus.labels import UNKNOWN
from villus.models.second_look import Looks, read_cells
from villus.training.batches import chances, even_draws
from villus.training.cells import CellHead, cells_loss
from villus.training.checkpoints import save_checkpoint
from villus.training.examples import Examples
from villus.training.locating import stack_spots
from villus.training.patches import stack_patches

_EPOCHS = 2  # Longer, or with a larger head, it does worse on a camera from which it has few lesions.
_BATCH = 16
_LEAST_STEPS = 100
_RATE = 2e-3
_CHANGED = 0.6  # The share of draws that are changed copies.
_HARD = 0.15  # In the second half, the share of draws that are the most suspicious tenth of the clean frames.


def fit_cells(examples: Examples, fold: int, work: Path, seed: int) -> CellHead:
    """A head that has seen nothing of this fold. It is kept in `work`, where the same call finds it again."""
    views, values = examples.views, examples.findings
    taught = np.flatnonzero((examples.folds != fold) & (values != UNKNOWN).any(axis=1))
    torch.manual_seed(seed + fold)
    head = CellHead(stack_patches(views[:1]).shape[-1], values.shape[1])
    facts = [(views[one].file.name, values[one].tolist(), views[one].spots.tolist()) for one in taught]
    saved = work / f"checkpoint-{hashlib.sha256(repr((facts, seed)).encode()).hexdigest()[:16]}.pt"
    if saved.exists():
        head.load_state_dict(torch.load(saved))
        return head.eval()

    labels = examples.table.tasks["findings"]
    plain, changed = taught[~examples.changed[taught]], taught[examples.changed[taught]]
    weights = np.zeros(len(views))
    weights[plain] = (1 - _CHANGED) * chances(replace(examples.table, tasks={"findings": labels}).take(plain))
    weights[changed] = _CHANGED / max(1, len(changed))
    steps = max(_LEAST_STEPS, int(_EPOCHS * len(plain) / _BATCH)) // 2
    optimiser = torch.optim.AdamW(head.parameters(), _RATE, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, 2 * steps, pct_start=0.1)
    rng, clean = np.random.default_rng([seed, fold]), plain[labels.clean[plain]]
    for half in range(2):
        weights /= weights.sum()
        if half and len(clean):
            hard = clean[
                np.argsort(-predict(head, examples, clean).logits.max(axis=1))[: len(clean) // 10 + 1]
            ]
            weights *= 1 - _HARD
            weights[hard] += _HARD / len(hard)
        head.train()
        for batch in even_draws(weights, steps * _BATCH, rng).reshape(steps, _BATCH):
            cells, reaches = head(stack_patches(views[one] for one in batch))
            optimiser.zero_grad()
            spots = stack_spots([views[one].spots for one in batch])
            cells_loss(cells, reaches, torch.from_numpy(values[batch]), spots).backward()
            optimiser.step()
            schedule.step()
    save_checkpoint(head.state_dict(), saved)
    return head.eval()


@torch.inference_mode()
def predict(head: CellHead, examples: Examples, views: NDArray[np.int64]) -> Looks:
    """A head's answers on these views."""
    head.eval()
    batches = (views[start : start + _BATCH] for start in range(0, len(views), _BATCH))
    answers = (head(stack_patches(examples.views[one] for one in batch)) for batch in batches)
    return Looks.join(
        [read_cells(cells.numpy(), reaches.numpy()) for cells, reaches in answers], head.cells.out_channels
    )
