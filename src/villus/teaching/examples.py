"""Labelled features, from reviewed studies or from a label table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.labels import UNKNOWN, Labels, LabelTable
from villus.labels.reviews import review_labels
from villus.measures import merge_gap
from villus.models import Floats, Model, embed_stills
from villus.progress import Progress
from villus.studies import Study

_MOST = 10_000  # Examples of one task. Neighbouring frames repeat each other, so more would add only time.
_BACKGROUND = 2000


@dataclass(frozen=True)
class Examples:
    features: Floats
    labels: Labels
    groups: NDArray[np.object_]
    labelled: int
    """How many frames were labelled, before thinning."""

    def take(self, rows: NDArray[np.bool_]) -> "Examples":
        return Examples(self.features[rows], self.labels.take(rows), self.groups[rows], int(rows.sum()))


def spaced(rows: NDArray[np.int64], most: int) -> NDArray[np.int64]:
    return rows[:: -(-len(rows) // max(most, 1)) or 1]


def _thinned(labels: Labels, rows: NDArray[np.int64], most: int) -> NDArray[np.int64]:
    """About `most` of one patient's labelled rows, spread over its classes."""
    yes = labels.values[rows] == 1
    kinds = [kind for kind in (*yes.T, labels.take(rows).known & ~yes.any(axis=1)) if kind.any()]
    return np.unique(
        np.concatenate([rows[:0], *(spaced(rows[kind], max(20, most // len(kinds))) for kind in kinds)])
    )


def from_studies(
    studies: Sequence[Study], tasks: Sequence[str] | None
) -> tuple[dict[str, Examples], list[dict[str, Labels]]]:
    """Each task's examples, and each study's own labels."""
    reviews = [review_labels(study) for study in studies]
    examples = {}
    for task in dict.fromkeys(
        task for review in reviews for task in review if tasks is None or task in tasks
    ):
        own = [
            (study, review[task]) for study, review in zip(studies, reviews, strict=True) if task in review
        ]
        classes = tuple(dict.fromkeys(name for _, labels in own for name in labels.classes))
        features, values, groups = [], [], []
        for study, labels in own:
            rows = _thinned(labels, np.flatnonzero(labels.known), _MOST // len(own))
            features.append(study.features()[rows].astype(np.float32))
            values.append(labels.take(rows).over(classes).values)
            groups += [study.name] * len(rows)
        merged = Labels(classes, own[0][1].multi_label, np.concatenate(values))
        labelled = sum(int(labels.known.sum()) for _, labels in own)
        examples[task] = Examples(
            np.concatenate(features), _without_unused(merged), np.array(groups, object), labelled
        )
    return examples, reviews


def _without_unused(labels: Labels) -> Labels:
    used = (labels.values != UNKNOWN if labels.multi_label else labels.values == 1).any(axis=0)
    return labels.over([name for name, kept in zip(labels.classes, used, strict=True) if kept])


def from_table(table: LabelTable, model: Model, progress: Progress) -> dict[str, Examples]:
    patient = np.unique(table.groups.astype(str), return_inverse=True)[1]
    by_patient = np.split(np.argsort(patient, kind="stable"), np.bincount(patient).cumsum()[:-1])
    chosen = {}
    for task, labels in table.tasks.items():
        few = labels.known.sum() <= _MOST
        parts = (
            [np.flatnonzero(labels.known)]
            if few
            else [_thinned(labels, rows, _MOST // len(by_patient)) for rows in by_patient]
        )
        chosen[task] = np.concatenate(parts)
    rows = np.unique(np.concatenate(list(chosen.values())))
    features = embed_stills(model, table.take(rows).files(), progress=progress).astype(np.float32)
    return {
        task: Examples(
            features[np.searchsorted(rows, own)],
            table.tasks[task].take(own),
            table.groups[own],
            int(table.tasks[task].known.sum()),
        )
        for task, own in chosen.items()
        if len(own)
    }


def background(studies: Sequence[Study], reviews: Sequence[dict[str, Labels]], task: str) -> Examples | None:
    """Frames that nobody labelled, well away from any that show the event: nearly all show nothing."""
    features, groups = [], []
    for study, review in zip(studies, reviews, strict=True):
        free = study.seen.copy()
        if task in review:
            reach = np.ones(2 * merge_gap(len(free)) + 1)
            free &= ~review[task].known & ~np.convolve(
                (review[task].values == 1).any(axis=1), reach, "same"
            ).astype(bool)
        rows = spaced(np.flatnonzero(free), _BACKGROUND // len(studies))
        features.append(study.features()[rows].astype(np.float32))
        groups += [study.name] * len(rows)
    nothing = Labels((), True, np.zeros((len(groups), 0), np.int8))
    return Examples(np.concatenate(features), nothing, np.array(groups, object), 0) if groups else None
