"""Examples from reviewed studies."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from villus.errors import ExamError, StudyError
from villus.labels import Labels
from villus.labels.boxes import Box
from villus.labels.reviews import named_in, review_labels
from villus.measures import merge_gap
from villus.models import Looks, Model
from villus.pipeline.spare_looks import looks_covering
from villus.progress import Progress
from villus.studies import Study
from villus.teaching.examples import Examples, spaced, thinned
from villus.teaching.sampling import (
    MOST,
    MOST_CLOSE_UPS,
    MOST_LOOKS,
    for_close_ups,
    has_new,
    new_boxes,
    no_looks,
    wants_looks,
)
from villus.teaching.spots import CloseUp

_MOST_JUDGED = 2000  # The frames on which episodes were judged have had their look already.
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

    def examples(self, task: str, progress: Progress, *, closely: bool) -> Examples:
        """A sample of the task's labelled frames. Some get a second look, where the exam is within reach.

        Some get a close-up if a new class has boxes here or, with `closely`, elsewhere.
        """
        own = [
            (study, labels[task])
            for study, labels in zip(self.studies, self.labels, strict=True)
            if task in labels
        ]
        parts, boxes = [], [new_boxes(self.model, task, _boxes_in(study)) for study, _ in own]
        share = MOST_CLOSE_UPS // len(own) + 1 if any(boxes) or closely else 0
        for place, ((study, labels), boxed) in enumerate(zip(own, boxes, strict=True)):
            rows = looked = thinned(labels, np.flatnonzero(labels.known), MOST // len(own))
            if wants_looks(self.model, task, labels):
                judged = [study.image_at(one.frame) for one in study.reading.verdicts if one.task == task]
                looked = np.union1d(
                    thinned(labels, rows, MOST_LOOKS // len(own), least=2),
                    spaced(
                        np.intersect1d(np.flatnonzero(labels.known), np.array(judged, int)),
                        _MOST_JUDGED // len(own),
                    ),
                )
                rows = np.union1d(rows, looked)
            else:
                looked = rows[:0]
            close = looked[:0]
            if share and (boxed or place % _stride(len(own)) == 0):
                most = MOST_CLOSE_UPS // max(1, sum(map(bool, boxes))) + 1
                close = for_close_ups(labels, looked, boxed, most, share)
                rows, looked = np.union1d(rows, close), np.union1d(looked, close)
            examples = self._examples(
                study, labels, rows, looked, progress, described=has_new(self.model, task, labels)
            )
            parts.append(self._with_close_ups(examples, study, rows, close, boxed, progress))
        return Examples.join(parts)

    def background(self, task: str, progress: Progress, *, looks: bool, closely: bool) -> Examples | None:
        """Frames that nobody labelled, well away from any that show a class: nearly all show nothing."""
        parts = []
        for place, (study, labels) in enumerate(zip(self.studies, self.labels, strict=True)):
            rows = spaced(np.arange(study.images), _BACKGROUND // len(self.studies))
            free = study.seen.copy()
            if task in labels:
                reach = np.ones(2 * merge_gap(len(free)) + 1)
                near = np.convolve((labels[task].values == 1).any(axis=1), reach, "same").astype(bool)
                free &= ~labels[task].known & ~near
            looked = rows[::_LOOKED_OF_BACKGROUND] if looks and self.model.record.second_look else rows[:0]
            nothing = Labels((), True, np.zeros((study.images, 0), np.int8))
            rows, looked = rows[free[rows]], looked[free[looked]]
            close = looked[:0]
            if closely and place % _stride(len(self.studies)) == 0:
                close = spaced(looked, MOST_CLOSE_UPS // len(self.studies))
            examples = self._examples(study, nothing, rows, looked, progress, described=True)
            parts.append(self._with_close_ups(examples, study, rows, close, {}, progress))
        return Examples.join(parts) if any(parts) else None

    def _examples(
        self,
        study: Study,
        labels: Labels,
        rows: NDArray[np.int64],
        looked: NDArray[np.int64],
        progress: Progress,
        *,
        described: bool,
    ) -> Examples:
        """Only new classes need the looks to be `described` by their features."""
        looks = no_looks(self.model)
        if len(looked):
            known = looks_covering(study, self.model, looked, progress, described=described)
            looked = np.intersect1d(looked, known.image)
            looks = known.looks.take(known.image.searchsorted(looked))
            looks = Looks(looks.logits, looks.boxes, looks.features if described else None)
        return Examples(
            study.features()[rows].astype(np.float32),
            labels.take(rows),
            np.full(len(rows), study.name, object),
            np.full(len(rows), source_of(study), object),
            np.isin(rows, looked),
            looks,
            [None] * len(rows),
        )

    def _with_close_ups(
        self,
        examples: Examples,
        study: Study,
        rows: NDArray[np.int64],
        close: NDArray[np.int64],
        boxes: dict[int, list[Box]],
        progress: Progress,
    ) -> Examples:
        """`rows` are the examples' images, and `close` those that get one if the exam is within reach."""
        taken, second, index = dict[int, CloseUp](), self.model.record.second_look, study.index
        if not (len(close) and second):
            return examples
        with suppress(ExamError, StudyError), study.open_exam() as exam:
            for image, frame in zip(close.tolist(), study.frames[close].tolist(), strict=True):
                lens = index.field_at(frame) or index.field
                taken[image] = CloseUp.of(
                    self.model, exam.view(frame, second.side), lens, boxes.get(image, ())
                )
                progress(f"{study.name}, boxes", len(taken), len(close))
        return replace(examples, close_ups=[taken.get(image) for image in rows.tolist()])


def _stride(studies: int) -> int:
    """Close-ups are large, so in a large cohort only one study in so many gives those without a box."""
    return 2 * studies // MOST_CLOSE_UPS + 1


def _boxes_in(study: Study) -> dict[int, list[Box]]:
    """Those of the reader's findings, by image."""
    boxes: dict[int, list[Box]] = {}
    for finding in study.reading.findings:
        if finding.box and finding.model_class:
            boxes.setdefault(study.image_at(finding.frame), []).append(Box(finding.model_class, *finding.box))
    return boxes
