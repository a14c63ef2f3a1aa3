"""`train`: from a label table to a model folder."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from villus import __version__
from villus.errors import TableError, VillusError, file_errors
from villus.evaluation.recognising import patients_met
from villus.files import StrPath
from villus.labels import LabelTable, read_labels, split_by_patient
from villus.labels.boxes import BOXES
from villus.models import Model, check_vacant, load_model
from villus.models.record import CELLS_FILE, WEIGHTS_FILE
from villus.progress import Progress, silent
from villus.teaching.tasks import check_teachable, with_tasks_of
from villus.training.batches import chances, plain_views
from villus.training.finishing import Fitted, finish, thin
from villus.training.fitting import Run, fit
from villus.training.guidance import guide_from_backbone, guide_from_model, guide_from_teacher
from villus.training.lean import STEM_STEPS, LeanTrunk
from villus.training.networks import Network, build_trunk, continue_from, is_segui
from villus.training.patches import Backbone
from villus.training.processes import join_processes
from villus.training.second_look import FOLDS, can_train, train_second_look
from villus.training.segui.networks import initialise_as_paper
from villus.training.settings import SECOND_LOOK, Settings

_PATIENTS_TO_SPARE_SOME = 5
ROWS_FOR_STATISTICS = 2000
CONTINUING_RATE = 3e-4
_MOST_VAL_WHILE_TRAINING = 4000
_LESIONS_FOR_SECOND_LOOK = 500
_MOST_FOR_SECOND_LOOK = 20_000


@file_errors()
def train(
    labels: StrPath | LabelTable,
    *,
    tasks: Sequence[str] | None = None,
    out: StrPath,
    arch: str | None = None,
    start: StrPath | None = None,
    settings: Settings | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Model:
    """Train a network on the table's `train` rows, calibrate it on its `val` rows, and save it as `out`.

    `arch` names a new network. `start` continues from a model and keeps all its heads and classes, also
    those that the table cannot teach. With neither, new heads grow on the bundled trunk, with no download.
    A table with no split lends a fifth of its patients to `val`. The same call resumes a killed run.
    """
    settings, out = settings or Settings(), Path(out).resolve()
    if arch and start:
        raise VillusError("Give --arch for a new network or --from to continue from a model, not both.")
    if not arch and settings.weights != "hub":
        raise VillusError("--weights needs --arch, to say which network the weights are for.")
    check_vacant(out)
    with join_processes(device) as process:
        table = with_sides(read_labels(labels, tasks).labelled(), settings.seed)
        base = None if arch else load_model(start)
        check_teachable(table.take(table.split == "train").tasks, base if start else None)
        if base and start:
            table = replace(table, tasks=with_tasks_of(base, table.tasks, len(table)))
        taught, val = table.take(table.split == "train"), table.take(table.split == "val")
        trains_second_look = _trains_second_look(taught, settings, continues=bool(start))
        if base and settings.schedule == "cosine":
            settings = replace(settings, learning_rate=settings.learning_rate or CONTINUING_RATE)

        work = out.with_name(f"{out.name}.training")
        checkpoint = work / f"checkpoint-{signature(table, arch or (base and base.hash), settings)}.pt"
        backbone = cache(lambda: _backbone(base, table, work))
        with process.leader_first():
            torch.manual_seed(settings.seed)
            network = new_network(table, arch, base, settings)
            work.mkdir(parents=True, exist_ok=True)
            teacher = None
            if settings.teacher == SECOND_LOOK:
                teacher = guide_from_backbone(backbone(), taught, work, progress)
            elif settings.teacher:
                teacher = guide_from_teacher(settings.teacher, taught, work, process.device, progress)
            guides = [teacher] if teacher else []
            if base and start and not all(_complete(one.values) for one in taught.tasks.values()):
                guides.append(guide_from_model(base, taught, work, progress))
        watched = thin(val, _MOST_VAL_WHILE_TRAINING)
        run = Run(
            checkpoint=checkpoint,
            val=watched,
            guides=guides,
            teacher=teacher,
            keep_statistics=bool(base) and len(taught) < ROWS_FOR_STATISTICS,
            process=process,
            progress=progress,
        )
        history = fit(network, taught, settings, run)
        del run, guides, teacher  # Windows cannot delete the files that they map.

        with process.leader_first():
            if process.leads:
                patients = {*taught.groups, *(base.record.patients if base else ())}
                seen = patients_met(base, val) if base else set()
                options = asdict(settings) | {"weights": Path(settings.weights).name}
                record: dict[str, Any] = {
                    "name": out.name,
                    "patients": sorted(patients),
                    "tuned_on": sorted({*val.groups} - seen),
                    "terms": base.record.terms if base else "",
                    "made_by": {
                        "villus": __version__,
                        "torch": str(torch.__version__),
                        "settings": options,
                        "started_from": base and base.hash,
                        "frames": {"train": len(taught), "val": len(val)},
                        "val_patients_seen_before": sorted(seen),
                    },
                }
                second_files = {}
                if trains_second_look:
                    rows = thin(taught, _MOST_FOR_SECOND_LOOK)
                    second = train_second_look(rows, backbone(), work, settings, progress)
                    record["second_look"], second_files = second.record, second.files
                elif base and start and settings.second_look is None:
                    record["second_look"], second_files = base.record.second_look, base.second_look_files()
                progress("Exporting", 0, 1)
                inherited = base.tasks if base and start else {}
                fitted = Fitted(network, taught, val, history, record, inherited, second_files)
                with file_errors(work):
                    finish(fitted, settings.precision, work, out)
                _clear(work)
                progress("Exporting", 1, 1)
    return load_model(out)


def _backbone(base: Model | None, table: LabelTable, work: Path) -> Backbone:
    """That of the model started from, unless it may have been tuned on the table's patients.

    No fold would then be new to it, and the second look's thresholds and figures would be too good.
    """
    if base and base.record.second_look and not patients_met(load_model(), table):
        return Backbone.of(base, work / "patches")
    return Backbone.untuned(work / "patches")


def _trains_second_look(taught: LabelTable, settings: Settings, *, continues: bool) -> bool:
    if settings.second_look is None:
        enough = (
            can_train(taught)
            and (taught.tasks["findings"].values == 1).any(axis=1).sum() >= _LESIONS_FOR_SECOND_LOOK
        )
        return bool(enough) and not continues
    if settings.second_look and not can_train(taught):
        raise TableError(
            f"A second look needs the task 'findings', with lesions from {FOLDS} or more training patients, "
            "and frames labelled none. Add them, or leave out --second-look."
        )
    return settings.second_look


def _clear(work: Path) -> None:
    """Delete what training put in its work folder, and nothing else."""
    for name in (
        "checkpoint-*.pt",
        "features-*.f16",
        "fp32.onnx",
        "int8.onnx",
        WEIGHTS_FILE,
        CELLS_FILE,
        "patches/*.npy",
        "patches/.*.partial*",
        "curves.png",
        ".*.partial*",
    ):
        for path in work.glob(name):
            with suppress(OSError):
                path.unlink()
    for folder in (work / "patches", work):
        with suppress(OSError):
            folder.rmdir()


def with_sides(table: LabelTable, seed: int) -> LabelTable:
    """The table with a split that training can use."""
    if not any(table.split):
        spare = len(set(table.groups)) >= _PATIENTS_TO_SPARE_SOME
        table = split_by_patient(table, val=0.2 * spare, seed=seed)
    if both := set(table.groups[table.split == "train"]) & set(table.groups[table.split != "train"]):
        raise TableError(
            f"Patient '{min(both)}' is on both sides of the split. Put each patient on one side."
        )
    if not (table.split == "train").any():
        raise TableError("The table has no labelled row in the 'train' split. Label some, or split it anew.")
    return table


def _complete(values: np.ndarray) -> bool:
    return bool((values >= 0).all() and (values == 1).any(axis=0).all())


def new_network(table: LabelTable, arch: str | None, base: Model | None, settings: Settings) -> Network:
    classes = {task: labels.classes for task, labels in table.tasks.items()}
    if base:
        return continue_from(base, settings.side, classes)
    trunk = build_trunk(arch or "", settings.side, settings.weights)
    network = Network(trunk, {task: len(names) for task, names in classes.items()})
    if isinstance(trunk, LeanTrunk) and settings.weights != "random":
        rows = np.random.default_rng(settings.seed).choice(len(table), 8 * STEM_STEPS, p=chances(table))
        batches = plain_views(table.take(rows), trunk.side, size=8)
        trunk.imitate_donor(torch.from_numpy(views).permute(0, 3, 1, 2).float() for views in batches)
    if settings.schedule == "paper" and is_segui(trunk.arch):
        initialise_as_paper(network)
    return network


def signature(table: LabelTable, origin: object, settings: Settings) -> str:
    """A checkpoint serves only the run that wrote it."""
    digest = hashlib.sha256(
        repr((origin, settings, [(t, one.classes) for t, one in table.tasks.items()])).encode()
    )
    for column in (table.paths, table.groups, table.split, table.columns.get(BOXES, ())):
        digest.update("\0".join(column).encode())
    for labels in table.tasks.values():
        digest.update(labels.values.tobytes())
    return digest.hexdigest()[:16]
