"""Examples from reviewed studies, or from a label table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.labels import Labels, LabelTable, patient_key
from villus.labels.reviews import named_in, review_labels
from villus.measures import merge_gap
from villus.models import Looks, Model, embed_stills, look_at_stills, looked_for
from villus.pipeline.spare_looks import looks_covering
from villus.progress import Progress
from villus.studies import Study
from villus.teaching.examples import Examples, spaced, thinned

_MOST = 10_000  # Examples of one task. Neighbouring frames repeat each other, so more would add only time.
_MOST_LOOKS = 400
_BACKGROUND = 2000
_LOOKED_OF_BACKGROUND = 8  # One in so many.


def source_of(study: Study) -> str:
    """What a study's examples are known by, wherever it lies and whatever its name."""
    return f"{study.fingerprint} {study.camera}"


@dataclass(frozen=True)
class Reviews:
    """The labels of studies that share the trunk of `model`."""

    model: Model
    studies: Sequence[Study]
    labels: list[dict[str, Labels]]
    """For each study."""

    @classmethod
    def of(
        cls, model: Model, studies: Sequence[Study], also_named: Sequence[tuple[str, str]] = ()
    ) -> "Reviews":
        """`also_named` are the (task, class) pairs that were taught elsewhere."""
        named = [*also_named, *named_in(studies)]
        return cls(model, studies, [review_labels(study, named) for study in studies])

    @property
    def tasks(self) -> list[str]:
        """Those that have labels."""
        return list(dict.fromkeys(task for labels in self.labels for task in labels))

    @property
    def sources(self) -> Collection[str]:
        """Those whose earlier examples these labels replace."""
        return {source_of(study) for study in self.studies}

    def labelled(self, task: str) -> int:
        """How many frames have a label of the task."""
        return sum(int(labels[task].known.sum()) for labels in self.labels if task in labels)

    def examples(self, task: str, progress: Progress) -> Examples:
        """A sample of the task's labelled frames. Some get a second look, where the exam is within reach."""
        own = [
            (study, labels[task])
            for study, labels in zip(self.studies, self.labels, strict=True)
            if task in labels
        ]
        parts = []
        for study, labels in own:
            rows = looked = thinned(labels, np.flatnonzero(labels.known), _MOST // len(own))
            if _wants_looks(self.model, task, labels):
                judged = [study.image_at(one.frame) for one in study.reading.verdicts if one.task == task]
                looked = np.union1d(
                    thinned(labels, rows, _MOST_LOOKS // len(own), least=2),
                    spaced(np.intersect1d(np.flatnonzero(labels.known), np.array(judged, int)), _MOST_LOOKS),
                )
                rows = np.union1d(rows, looked)
            else:
                looked = rows[:0]
            parts.append(self._examples(study, labels, rows, looked, progress))
        return Examples.join(parts)

    def background(self, task: str, progress: Progress, *, looks: bool) -> Examples | None:
        """Frames that nobody labelled, well away from any that show a class: nearly all show nothing."""
        parts = []
        for study, labels in zip(self.studies, self.labels, strict=True):
            rows = spaced(np.arange(study.images), _BACKGROUND // len(self.studies))
            free = study.seen.copy()
            if task in labels:
                reach = np.ones(2 * merge_gap(len(free)) + 1)
                near = np.convolve((labels[task].values == 1).any(axis=1), reach, "same").astype(bool)
                free &= ~labels[task].known & ~near
            looked = rows[::_LOOKED_OF_BACKGROUND] if looks and self.model.record.second_look else rows[:0]
            nothing = Labels((), True, np.zeros((study.images, 0), np.int8))
            parts.append(self._examples(study, nothing, rows[free[rows]], looked[free[looked]], progress))
        return Examples.join(parts) if any(parts) else None

    def _examples(
        self,
        study: Study,
        labels: Labels,
        rows: NDArray[np.int64],
        looked: NDArray[np.int64],
        progress: Progress,
    ) -> Examples:
        looks = _no_looks(self.model)
        if len(looked):
            known = looks_covering(study, self.model, looked, progress, described=True)
            looked = np.intersect1d(looked, known.image)
            looks = known.looks.take(known.image.searchsorted(looked))
        return Examples(
            study.features()[rows].astype(np.float32),
            labels.take(rows),
            np.full(len(rows), study.name, object),
            np.full(len(rows), source_of(study), object),
            np.isin(rows, looked),
            looks,
        )


@dataclass(frozen=True)
class TableLabels:
    """The labels of a table's training rows."""

    model: Model
    table: LabelTable

    @property
    def tasks(self) -> list[str]:
        """Those that have labels."""
        return [task for task, labels in self.table.tasks.items() if labels.known.any()]

    @property
    def sources(self) -> Collection[str]:
        """Those whose earlier examples these labels replace."""
        return set(map(patient_key, self.table.groups))

    def labelled(self, task: str) -> int:
        """How many frames have a label of the task."""
        return int(self.table.tasks[task].known.sum()) if task in self.table.tasks else 0

    def examples(self, task: str, progress: Progress) -> Examples:
        """A sample of the task's labelled frames, of which some get a second look."""
        table, labels = self.table, self.table.tasks[task]
        rows = self._sample(labels, np.flatnonzero(labels.known), _MOST, 20)
        looked, looks = rows[:0], _no_looks(self.model)
        if _wants_looks(self.model, task, labels):
            looked = self._sample(labels, rows, _MOST_LOOKS, 1)
            looks = look_at_stills(self.model, table.take(looked).files(), progress=progress)
        return Examples(
            embed_stills(self.model, table.take(rows).files(), progress=progress).astype(np.float32),
            labels.take(rows),
            table.groups[rows],
            np.array([patient_key(group) for group in table.groups[rows]], object),
            np.isin(rows, looked),
            looks,
        )

    def background(self, task: str, progress: Progress, *, looks: bool) -> None:
        """A table has no frames beside its labelled ones."""

    def _sample(self, labels: Labels, rows: NDArray[np.int64], most: int, least: int) -> NDArray[np.int64]:
        if len(rows) <= most:
            return rows
        patient = np.unique(self.table.groups[rows].astype(str), return_inverse=True)[1]
        by_patient = np.split(rows[np.argsort(patient, kind="stable")], np.bincount(patient).cumsum()[:-1])
        rows = np.concatenate(
            [thinned(labels, own, most // len(by_patient), least=least) for own in by_patient]
        )
        return thinned(labels, np.sort(rows), 2 * most) if len(rows) > 2 * most else np.sort(rows)


Source = Reviews | TableLabels


def _wants_looks(model: Model, task: str, labels: Labels) -> bool:
    """A second look judges the classes that it was trained on, and any new one among several at once."""
    second, old = model.record.second_look, model.tasks.get(task)
    if not (second and (old.multi_label if old else labels.multi_label)):
        return False
    return not old or bool(looked_for(task, old, second).any()) or not set(labels.classes) <= set(old.classes)


def _no_looks(model: Model) -> Looks:
    second = model.record.second_look
    return Looks.join([], len(second.classes) if second else 0)
