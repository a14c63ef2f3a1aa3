"""Train a second look on a label table.

The backbone is frozen, so each view goes through it once. One head is then fitted for each fold of the
patients, without them. Their answers on the patients that they lack give the calibration, the thresholds and
the figures, and the second look is their mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from villus.evaluation.boxes import box_figures
from villus.evaluation.metrics import measure
from villus.labels import LabelTable, fold_by_patient
from villus.models import Head, Looks, activate
from villus.models.record import CELLS_FILE, PATCHES_FILE, SecondLookRecord
from villus.progress import Progress, silent
from villus.teaching.calibration import calibrate
from villus.training.cell_fitting import fit_cells, predict
from villus.training.cells import CellHead, Ensemble
from villus.training.examples import Examples, gather_examples
from villus.training.export import to_onnx
from villus.training.lesions import corners
from villus.training.organ_look import fit_organs
from villus.training.patches import Backbone, mean_patches, stack_patches
from villus.training.settings import Settings

FOLDS = 3
_FALSE_ALARMS = 0.01  # More than the first pass's: two networks seldom err on the same frames.
_ORGAN_PATIENTS = 3  # For each of two organs. Fewer would teach their colours.


@dataclass(frozen=True)
class TrainedLook:
    """What a model needs to have this second look."""

    record: SecondLookRecord
    files: dict[str, Path]


@dataclass(frozen=True)
class Folded:
    """A backbone's heads, usually one for each fold, and how they answer on patients that they lack."""

    backbone: Backbone
    examples: Examples
    cells: list[CellHead]
    organs: list[Head]
    """Empty if the table cannot teach organs."""
    answers: Looks
    """For each row of the table."""


def can_train(table: LabelTable) -> bool:
    """Whether the table has clean frames, and lesions from enough patients for every fold."""
    if not (findings := table.tasks.get("findings")):
        return False
    return bool(findings.clean.any()) and len(set(table.groups[(findings.values == 1).any(axis=1)])) >= FOLDS


def train_second_look(
    table: LabelTable, backbone: Backbone, work: Path, settings: Settings, progress: Progress = silent
) -> TrainedLook:
    """Learn the findings that the table shows, and its organs. The same call resumes from what `work` holds."""
    folds = fold_by_patient(table, FOLDS, seed=settings.seed)
    examples = gather_examples(
        table, folds, backbone, augment=settings.augment, seed=settings.seed, progress=progress
    )
    labels = table.tasks["findings"]
    shown = np.array(labels.classes)[(labels.values == 1).any(axis=0)].tolist()
    return export_look(fit_folds(backbone, examples, work, settings.seed, progress), shown, work / CELLS_FILE)


def fit_folds(
    backbone: Backbone, examples: Examples, work: Path, seed: int, progress: Progress = silent
) -> Folded:
    """Fit the heads of every fold, and let each answer for its fold."""
    table, count = examples.table, int(examples.folds.max()) + 1
    features = mean_patches(examples.views) if _shows_organs(table) else None
    cells, organs, answers, order = [], [], [], []
    for fold in range(count):
        progress("Fitting the second look", fold, count)
        order.append(np.flatnonzero(examples.folds[: len(table)] == fold))
        cells.append(fit_cells(examples, fold, work, seed))
        looks, said = predict(cells[-1], examples, order[-1]), None
        if features is not None:
            organs.append(fit_organs(examples, features, examples.folds != fold))
            said = organs[-1].logits(features[order[-1]])
        answers.append(Looks(looks.logits, looks.boxes, organs=said))
    progress("Fitting the second look", count, count)
    joined = Looks.join(answers, len(table.tasks["findings"].classes))
    return Folded(backbone, examples, cells, organs, joined.take(np.concatenate(order).argsort()))


def _shows_organs(table: LabelTable) -> bool:
    if not (labels := table.tasks.get("organ")):
        return False
    patients = np.array([len(set(table.groups[shown])) for shown in labels.values.T == 1])
    return bool((patients >= _ORGAN_PATIENTS).sum() >= 2 and patients.all())


def export_look(folded: Folded, classes: Sequence[str], file: Path) -> TrainedLook:
    """Write the mean of the heads, for these classes of findings, as calibrated by the answers."""
    table, answers = folded.examples.table, folded.answers
    rows, known = np.flatnonzero(table.tasks["findings"].known), table.tasks["findings"].classes
    labels, groups = table.tasks["findings"].over(classes).take(rows), table.groups[rows]
    picking = np.eye(len(known), dtype=np.float32)[[known.index(name) for name in classes]]
    raw = Head(picking, np.zeros(len(classes), np.float32), multi_label=True)
    scaling, task = calibrate(
        raw, raw.logits(answers.logits[rows]), labels, groups, false_alarms=_FALSE_ALARMS
    )
    said = scaling.probabilities(answers.logits[rows])
    boxes = box_figures(
        groups, answers.boxes[rows], [corners(folded.examples.views[row].spots) for row in rows]
    )
    accuracy = {
        "findings": measure(labels, said, groups, thresholds=task.thresholds).model_dump(),
        "boxes": boxes and boxes.model_dump(),
    }
    organs = None
    if answers.organs is not None:
        heads = folded.organs
        organs = Head(np.mean([one.weight for one in heads], 0), np.mean([one.bias for one in heads], 0))
        said = activate(answers.organs, multi_label=False)
        accuracy["organ"] = measure(table.tasks["organ"], said, table.groups).model_dump()
    ensemble = Ensemble(folded.cells, scaling, organs)
    outputs = ["cells", "reaches", "organs"] if organs else ["cells", "reaches"]
    onnx.save(to_onnx(ensemble, stack_patches(folded.examples.views[:1]), "patches", outputs), file)
    record = SecondLookRecord(
        architecture=folded.backbone.architecture,
        side=folded.backbone.side,
        classes=tuple(classes),
        thresholds=task.thresholds or (),
        organs=table.tasks["organ"].classes if organs else (),
        accuracy=accuracy,
    )
    return TrainedLook(record, {PATCHES_FILE: folded.backbone.file, CELLS_FILE: file})
