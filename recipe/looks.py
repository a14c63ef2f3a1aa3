"""The two second looks: one that lacks the `val` patients, and that one continued on all."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from patches import Patches, export_patches, sample_views
from tuning import Look, Plan, tune

from villus.labels import LabelTable
from villus.models import Head
from villus.models.record import CELLS_FILE, PATCHES_FILE
from villus.progress import Progress
from villus.training.batches import chances
from villus.training.cell_fitting import predict
from villus.training.examples import gather_examples
from villus.training.networks import as_head
from villus.training.patches import DINOV2, DINOV2_SIDE, Backbone, mean_patches
from villus.training.second_look import Folded, TrainedLook, export_look
from villus.vocabulary import FINDINGS

KEPT = (*FINDINGS, "stenosis")
"""Lymph follicles and submucosal tumours are learnt too, but not well enough to be offered."""
HELD_OUT = Plan(steps=2500, head_rate=1e-3, backbone_rate=5e-5, seed=0)
CONTINUED = Plan(steps=600, head_rate=3e-4, backbone_rate=2e-5, seed=1)
WEIGHT = 0.67
"""In a finding's log-odds. The tuned look is much the better judge, but the first pass errs elsewhere."""
_CATCHING_UP = 3  # So much more often are the `val` patients' frames drawn, once they may be.


def second_looks(table: LabelTable, work: Path, progress: Progress) -> tuple[TrainedLook, TrainedLook]:
    """The first one's answers on the `val` patients give both their calibration and their figures."""
    taught, val = (table.take(table.split == side) for side in ("train", "val"))
    first, second = work / "look", work / "continued-look"
    sample = sample_views(taught)
    torch.manual_seed(0)
    look = Look(table, Patches(sample))

    first.mkdir(exist_ok=True)
    tune(look, taught, chances(taught), HELD_OUT, first / "checkpoint.pt", progress)
    backbone, organs = _backbone(look, sample, first), _organs(look)
    examples = gather_examples(val, np.zeros(len(val), int), backbone, augment="none", progress=progress)
    answers = predict(look.cells, examples, examples.rows)
    answers = replace(answers, organs=organs.logits(mean_patches(examples.views)))
    folded = Folded(backbone, examples, [look.cells], [organs], answers)
    held_out = _exported(folded, first)

    second.mkdir(exist_ok=True)
    weights = chances(table) * np.where(table.split == "val", _CATCHING_UP, 1)
    tune(look, table, weights / weights.sum(), CONTINUED, second / "checkpoint.pt", progress)
    folded = Folded(_backbone(look, sample, second), examples, [look.cells], [_organs(look)], answers)
    return held_out, _exported(folded, second)


def _backbone(look: Look, sample: torch.Tensor, folder: Path) -> Backbone:
    if not (file := folder / PATCHES_FILE).exists():
        export_patches(look.patches, sample, file)
    return Backbone(file, f"{DINOV2}, tuned on capsule frames", DINOV2_SIDE, folder / "patches")


def _organs(look: Look) -> Head:
    return as_head(look.scenes["organ"], multi_label=False)


def _exported(folded: Folded, folder: Path) -> TrainedLook:
    look = export_look(folded, KEPT, folder / CELLS_FILE)
    return replace(look, record=look.record.model_copy(update={"weight": WEIGHT}))
