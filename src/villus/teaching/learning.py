"""Learn one task from its labels, and decide whether the result is used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from villus.errors import TableError
from villus.evaluation.landmarks_measuring import measure_left_out
from villus.evaluation.metrics import Estimate
from villus.labels import Labels
from villus.models import Model
from villus.models.record import LandmarkMeasurement
from villus.progress import Progress
from villus.studies import Study
from villus.teaching.calibration import calibrate, unproven_classes
from villus.teaching.examples import Examples
from villus.teaching.from_studies import Reviews
from villus.teaching.from_table import TableLabels
from villus.teaching.heads import HeadFitter, TaughtHead
from villus.teaching.left_out import LeftOut
from villus.teaching.memory import Memory
from villus.teaching.origin import heads_of
from villus.teaching.spots import FEWEST_BOXED
from villus.teaching.tasks import check_teachable, with_tasks_of

_FEWEST_FRAMES = (
    3  # Of a new class of finding. Readers give rare types in passing, and one frame teaches nothing.
)

Source = Reviews | TableLabels
Outcome = Literal["taught", "worse", "unchecked", "unteachable", "no_labels"]


@dataclass(frozen=True)
class TaskReport:
    """`old` is the untaught head. Both are measured on exams left out of the fit in turn; one exam gives neither."""

    labelled: int
    exams: int
    measure: str
    old: Estimate | None = None
    new: Estimate | None = None
    outcome: Outcome = "taught"
    """Unless it is `taught`, the new model has this task as the untaught model had it, or not at all."""
    note: str = ""
    """Why, and anything else to know, in sentences."""


@dataclass(frozen=True)
class Learnt:
    """What the new model gets of one task."""

    report: TaskReport
    head: TaughtHead | None
    examples: Examples | None
    landmarks: LandmarkMeasurement | None = None


@dataclass(frozen=True)
class Learner:
    """`base` is the untaught model."""

    base: Model
    memory: Memory
    source: Source
    studies: Sequence[Study]
    progress: Progress

    def learn(self, task: str, earlier: Examples | None, named: bool, forced: bool) -> Learnt:
        """From the source's labels and `earlier` ones. The user may have `named` the task, or `forced` it."""
        parts = [earlier] if earlier else []
        if task in self.source.tasks:
            parts.append(self.source.examples(task, self.progress, closely=_has_boxes(earlier)))
        labelled = self.source.labelled(task) + len(earlier or ())
        if not parts:
            report = TaskReport(0, 0, "", outcome="no_labels", note=f"'{task}' has no labels any more.")
            return self._untaught(task, report, None)
        kept = Examples.join(parts)
        report = TaskReport(labelled, kept.exams, "")
        try:
            check_teachable({task: kept.labels}, self.base, has_background=bool(self.studies))
            examples = self._over_classes(task, kept)
        except TableError as error:
            return self._untaught(task, replace(report, outcome="unteachable", note=str(error)), kept)
        learnt = self._fit(task, examples, report)
        report = learnt.report
        if rare := self._too_rare(task, kept.labels):
            note = f"{report.note} Not taught, with under {_FEWEST_FRAMES} frames each: {', '.join(rare)}."
            report = replace(report, note=note.strip())
        if task == "organ" and self.studies and examples.exams < 2 and not named:
            note = (
                "'organ' is left untaught: one exam cannot show whether the landmarks of others would gain. "
                "Confirm those of a second exam, or choose this task by name."
            )
            report = replace(report, outcome="unchecked", note=note)
        if report.outcome != "taught" and not forced:
            return self._untaught(task, report, kept)
        if report.outcome == "worse":
            report = replace(
                report, note=report.note.replace("is left untaught:", "is taught as asked, though")
            )
        return replace(learnt, report=replace(report, outcome="taught"), examples=kept)

    def _too_rare(self, task: str, labels: Labels) -> list[str]:
        if task != "findings" or task not in self.base.tasks:
            return []
        rare = (name for name, count in _counts(labels).items() if 0 < count < _FEWEST_FRAMES)
        return [name for name in rare if name not in self.base.tasks[task].classes]

    def _over_classes(self, task: str, kept: Examples) -> Examples:
        """Over the untaught task's classes, and the new ones that a frame shows: a denial alone teaches none."""
        old, labels = self.base.tasks.get(task), kept.labels
        shown = [
            name
            for name, count in _counts(labels).items()
            if count and name not in self._too_rare(task, labels)
        ]
        labels = with_tasks_of(self.base, {task: labels.over(shown)}, len(kept))[task]
        multi_label = old.multi_label if old else labels.multi_label
        examples = replace(kept, labels=replace(kept.labels, multi_label=multi_label)).over(labels.classes)
        if not examples:
            raise TableError(
                f"'{task}' has too little to learn from: a new class needs {_FEWEST_FRAMES} frames that show it."
            )
        return examples

    def _fit(self, task: str, examples: Examples, report: TaskReport) -> Learnt:
        labels, old, background = examples.labels, self.base.tasks.get(task), None
        new_classes = [name for name in labels.classes if not old or name not in old.classes]
        if labels.multi_label:
            background = self.source.background(
                task, self.progress, looks=bool(new_classes), closely=_has_boxes(examples)
            )
        fitter = HeadFitter(self.base, self.memory, task)
        head, notes = fitter.fit(examples, background), []
        report = replace(report, measure="macro AUC" if labels.multi_label else "mean recall")
        unseen = [name for name in new_classes if name not in head.task.taught_looks]
        if labels.multi_label and self.base.record.second_look and unseen:
            notes.append(
                f"Too few frames of {', '.join(unseen)} could be had for a second look, so the first pass alone "
                "looks for that. Point the studies to their exams, and teach again."
            )
        spots = head.look.spots if head.look else {}
        if task == "findings" and (unboxed := [name for name in head.task.taught_looks if name not in spots]):
            notes.append(
                f"{', '.join(unboxed)}: learnt from whole frames. A small lesion is learnt far better from boxes: "
                f"draw one on {FEWEST_BOXED} of its findings or more, and keep their exams within reach."
            )
        if examples.exams < 2:
            notes.append(
                f"'{task}' has too few exams with labels to leave one out, so its accuracy is unknown."
            )
            return Learnt(replace(report, note=" ".join(notes)), head, None)

        left_out, landmarks = LeftOut.of(fitter, examples, background), None
        harm = left_out.harm()
        if task == "organ":
            landmarks = measure_left_out(
                self.base, head.task, head.head, left_out.whole_exams(self.studies, head)
            )
            before, after = _right(self._measure_untaught()), _right(landmarks)
            if after < before and not harm:
                harm = f"it places {after} landmarks of left-out exams right, where {before} were"
        elif not (old or labels.multi_label or unproven_classes(labels, examples.groups)):
            calibrated, record = calibrate(head.head, left_out.logits(), labels, examples.groups)
            head = TaughtHead(record, calibrated)
        if harm:
            notes.insert(0, f"'{task}' is left untaught: {harm}.")
        figures = left_out.figures
        was, now = left_out.compared or (None, figures.main if figures else None)
        if not now:
            notes.append(f"No class of '{task}' is labelled in enough exams, so its accuracy is unknown.")
        for name in new_classes if was and labels.multi_label else ():
            if figures and (auc := figures.classes[name].auc):
                notes.append(f"The new class {name} has an AUC of {auc} on left-out exams.")
        report = replace(
            report, old=was, new=now, outcome="worse" if harm else "taught", note=" ".join(notes)
        )
        return Learnt(
            report, replace(head, accuracy=figures.model_dump() if figures else None), None, landmarks
        )

    def _untaught(self, task: str, report: TaskReport, kept: Examples | None) -> Learnt:
        landmarks = (self._measure_untaught() or self.base.record.landmarks) if task == "organ" else None
        return Learnt(report, heads_of(self.base).get(task), kept, landmarks)

    def _measure_untaught(self) -> LandmarkMeasurement | None:
        if "organ" not in self.base.tasks:
            return None
        head = self.base.heads["organ"]
        exams = ((study, head.probabilities(study.features())) for study in self.studies)
        return measure_left_out(self.base, self.base.tasks["organ"], head, exams)


def _counts(labels: Labels) -> dict[str, int]:
    return dict(zip(labels.classes, (labels.values == 1).sum(axis=0).tolist(), strict=True))


def _has_boxes(examples: Examples | None) -> bool:
    return bool(examples and any(one and one.boxed for one in examples.close_ups))


def _right(measured: LandmarkMeasurement | None) -> int:
    return sum(one.right for one in measured.landmarks.values()) if measured else 0
