"""From the trained networks to int8 ones, with their calibration."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from learners import Large, Small
from networks import PLANS, TEACHER
from patches import BACKBONE, export_patches
from views import SIDE

import villus
from villus.files import replacing
from villus.labels import LabelTable
from villus.models import Head, Model
from villus.models.record import CELLS_FILE, PATCHES_FILE
from villus.progress import Progress
from villus.training.batches import plain_views
from villus.training.cell_fitting import predict
from villus.training.examples import gather_examples
from villus.training.finishing import Fitted, finish, thin
from villus.training.patches import Backbone, mean_patches
from villus.training.second_look import Folded, TrainedLook, export_look
from villus.vocabulary import FINDINGS

KEPT = (*FINDINGS, "stenosis")
"""Lymph follicles and submucosal tumours are learnt too, but not well enough to be offered."""


def first_pass(small: Small, table: LabelTable, folder: Path) -> Model:
    """A model of that network alone, which learnt from the table's `train` rows."""
    if (out := folder / "first-pass").exists():
        return villus.load_model(out)
    taught, val = (table.take(table.split == side) for side in ("train", "val"))
    record = {
        "name": out.name,
        "patients": sorted({*taught.groups}),
        "tuned_on": sorted({*val.groups}),
        "made_by": {
            "villus": villus.__version__,
            "teacher": TEACHER,
            "plans": {name: asdict(plan) for name, plan in PLANS.items()},
            "frames": {"train": len(taught), "val": len(val)},
        },
    }
    return finish(Fitted(small.network, taught, val, [], record, {}, {}), "int8", folder, out)


def second_looks(networks: dict[Path, Large], table: LabelTable, progress: Progress) -> list[TrainedLook]:
    """Each network, written to its folder. The first lacks the `val` patients, and its answers on them calibrate all."""
    sample = np.concatenate(list(plain_views(thin(table.take(table.split == "train"), 32), SIDE)))
    val, looks, answers = table.take(table.split == "val"), [], None
    for folder, network in networks.items():
        if not (file := folder / PATCHES_FILE).exists():
            with replacing(file) as scratch:
                export_patches(network.patches, sample, scratch)
        backbone = Backbone(file, f"{BACKBONE}, tuned on capsule frames", SIDE, folder / "patches")
        organs = Head(*(weights.detach().numpy() for weights in network.scenes["organ"].parameters()))
        if answers is None:
            examples = gather_examples(
                val, np.zeros(len(val), int), backbone, augment="none", progress=progress
            )
            answers = predict(network.cells, examples, examples.rows)
            answers = replace(answers, organs=organs.logits(mean_patches(examples.views)))
        folded = Folded(backbone, examples, [network.cells], [organs], answers)
        looks.append(export_look(folded, KEPT, folder / CELLS_FILE))
    return looks
