"""`evaluate` for a model: figures as JSON, and a page of pictures."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from villus import __version__
from villus.errors import TableError
from villus.evaluation import pictures
from villus.evaluation.metrics import Estimate, TaskFigures, estimate, measure, resample_patients
from villus.files import StrPath, write_text
from villus.imaging import load_view, natural_key
from villus.labels import Labels, LabelTable, read_labels
from villus.measures import find_episodes
from villus.models import Floats, Model, heat_map, load_model, overlay, stream_features
from villus.progress import Progress, silent
from villus.records import Record
from villus.report.page import figure, picture, render, words

_MOST_FEATURES_KEPT = 50_000


class Figures(Record):
    tasks: dict[str, TaskFigures]
    false_episodes_per_1000: Estimate | None
    """Episodes among each patient's frames that show no finding, taken in order, for each 1,000 of them."""
    flagged_per_1000: Estimate | None
    """Such frames that pass any threshold."""
    unfamiliar: float
    """The share of frames that the model does not recognise."""


class Evaluation(Figures):
    format_version: int = 1
    villus: str = __version__
    model: str
    model_hash: str
    split: str
    frames: int
    patients: int
    patients_trained_on: list[str]
    patients_tuned_on: list[str]
    warnings: list[str]
    by_device: dict[str, Figures]


@dataclass(frozen=True)
class _Scored:
    table: LabelTable
    scores: dict[str, Floats]
    unfamiliar: NDArray[np.bool_]

    def take(self, rows: NDArray[np.bool_]) -> "_Scored":
        return _Scored(
            self.table.take(rows),
            {task: one[rows] for task, one in self.scores.items()},
            self.unfamiliar[rows],
        )


def evaluate_model(
    model: StrPath | Model | None,
    labels: StrPath | LabelTable,
    *,
    out: StrPath,
    split: str | None = None,
    device: str = "cpu",
    progress: Progress = silent,
) -> Evaluation:
    """Measure a model on a table's `test` rows, else its `val` rows, else all; `split` chooses otherwise."""
    model, warnings = load_model(model, device=device), list[str]()
    table, split = _rows(read_labels(labels), model, split, warnings)
    step = len(table) // _MOST_FEATURES_KEPT + 1
    parts, kept, done = [], [], 0
    for features, errors in stream_features(model, table.files(), progress=progress):
        if errors:
            raise errors[0]
        parts.append(model.score(features) | {"": model.unfamiliar(features)})
        kept.append(features[-done % step :: step])
        done += len(features)
    scores: dict[str, NDArray[Any]] = {
        name: np.concatenate([part[name] for part in parts]) for name in parts[0]
    }
    scored = _Scored(table, scores, scores.pop("").astype(bool))

    patients = {group.casefold(): group for group in table.groups}
    trained, tuned = (
        sorted({patients[one.casefold()] for one in known if one.casefold() in patients})
        for known in (model.record.patients, model.record.tuned_on)
    )
    if trained:
        warnings.insert(
            0,
            f"The model was trained on {len(trained)} of these {len(patients)} patients: these figures are too good.",
        )
    if tuned:
        warnings.append(
            f"{len(tuned)} of these {len(patients)} patients also set the model's calibration and thresholds."
        )
    devices = table.columns.get("device", np.full(len(table), ""))
    evaluation = Evaluation(
        **dict(_figures(model, scored)),
        model=model.record.name,
        model_hash=model.hash,
        split=split,
        frames=len(table),
        patients=len(patients),
        patients_trained_on=trained,
        patients_tuned_on=tuned,
        warnings=warnings,
        by_device={
            name: _figures(model, scored.take(devices == name)) for name in sorted(set(devices) - {""})
        },
    )
    write_text(Path(out) / "evaluation.json", evaluation.model_dump_json(indent=1) + "\n")
    progress("Drawing", 0, 1)
    sections = {
        task: _pictures(model, task, scored, evaluation, np.concatenate(kept), step)
        for task in evaluation.tasks
    }
    filters = {stream: picture(grid) for stream, grid in pictures.first_filters(model).items()}
    page = render(
        "villus.evaluation", "model.html", evaluation=evaluation, sections=sections, filters=filters
    )
    write_text(Path(out) / "evaluation.html", page)
    progress("Drawing", 1, 1)
    return evaluation


def _rows(table: LabelTable, model: Model, split: str | None, warnings: list[str]) -> tuple[LabelTable, str]:
    tasks = {}
    for name in (name for name in model.tasks if name in table.tasks):
        task, labels = model.tasks[name], table.tasks[name]
        if labels.multi_label and not task.multi_label:
            raise TableError(
                f"The table's '{name}' has several labels a frame, and the model's has one. Rename it."
            )
        tasks[name] = Labels(labels.classes, task.multi_label, labels.values).over(task.classes)
        if strange := [one for one in labels.classes if one not in task.classes]:
            warnings.append(
                f"The model has no {name} class for {', '.join(strange)}; those labels count in no figure."
            )
    if not any(labels.known.any() for labels in tasks.values()):
        raise TableError(
            f"The table labels none of the model's tasks ({', '.join(model.tasks)}). Check its columns."
        )
    table = replace(table, tasks=tasks).labelled()
    split = split or next((side for side in ("test", "val") if side in table.split), "all")
    if split != "all" and split not in table.split:
        raise TableError(f"The table has no labelled rows in the split '{split}'. Choose another, or 'all'.")
    return (table if split == "all" else table.take(table.split == split)), split


def _figures(model: Model, scored: _Scored) -> Figures:
    table = scored.table
    tasks = {
        task: measure(labels, scored.scores[task], table.groups, thresholds=model.tasks[task].thresholds)
        for task, labels in table.tasks.items()
        if labels.known.any()
    }
    episodes = flagged = None
    if "findings" in tasks:
        labels, task = table.tasks["findings"], model.tasks["findings"]
        by_patient: dict[str, list[int]] = {}
        for row in np.flatnonzero(labels.known & ~(labels.values == 1).any(axis=1)):
            by_patient.setdefault(table.groups[row], []).append(int(row))
        counts = []
        for rows in by_patient.values():
            rows.sort(key=lambda row: natural_key(str(table.paths[row])))
            chance, seen = scored.scores["findings"][rows], ~scored.unfamiliar[rows]
            alarms = int(((chance >= (task.thresholds or 0.5)).any(axis=1) & seen).sum())
            counts.append(
                (len(rows), len(find_episodes({"findings": task}, {"findings": chance}, seen)), alarms)
            )
        if counts:
            frames, *found = (resample_patients(len(counts)) @ np.array(counts)).T
            episodes, flagged = (estimate(1000 * one / frames) for one in found)
    unfamiliar = round(float(scored.unfamiliar.mean()), 4)
    return Figures(
        tasks=tasks, false_episodes_per_1000=episodes, flagged_per_1000=flagged, unfamiliar=unfamiliar
    )


def _pictures(
    model: Model, task: str, scored: _Scored, evaluation: Evaluation, features: NDArray[np.float16], step: int
) -> dict[str, object]:
    """`features` are those of every `step`-th row."""
    table, chance, figures = scored.table, scored.scores[task], evaluation.tasks[task]
    labels = table.tasks[task]
    mapped = np.flatnonzero(labels.known[::step])
    names = np.array([*labels.classes, "none"])[np.c_[labels.values == 1, np.ones(len(table))].argmax(axis=1)]
    tsne = pictures.feature_map(
        features[mapped],
        names[mapped * step].tolist(),
        lambda one: load_view(table.file(mapped[one] * step), 96),
    )
    heat = []
    for place, name in enumerate(labels.classes):
        shown = np.flatnonzero(labels.values[:, place] == 1)
        for row in pictures.pick_rows(shown[np.argsort(-chance[shown, place])], table.groups, 2):
            view = load_view(table.file(row), 192)
            heat.append(
                (
                    picture(overlay(view, heat_map(model, view, task, name))),
                    f"{words(name)} {chance[row, place]:.2f}",
                )
            )
    return {
        "confusion": figures.confusion
        and figure(pictures.confusion_figure(figures.confusion, labels.classes)),
        "reliability": figure(pictures.reliability_figure(figures.reliability)),
        "mistakes": {
            heading: [(picture(load_view(table.file(row), 160)), caption) for row, caption in rows]
            for heading, rows in pictures.worst_mistakes(labels, chance, table.groups).items()
        },
        "tsne": tsne and figure(tsne),
        "heat": heat,
    }
