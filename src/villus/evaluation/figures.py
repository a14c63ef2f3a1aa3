"""The figures of a model, or of any predictions, on the rows of a label table."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from villus import __version__
from villus.evaluation.boxes import BoxFigures, box_figures
from villus.evaluation.lesions import LesionFigures, Outcome, in_order, judge, lesion_figures
from villus.evaluation.metrics import Estimate, TaskFigures, estimate, measure, passing, resample_patients
from villus.imaging import natural_key
from villus.labels import LabelTable
from villus.labels.boxes import BOXES, parse_boxes
from villus.measures import Examined, Flagged, exam_candidates, find_episodes
from villus.measures.candidates import taught_candidates
from villus.models import Floats, Model, StillScores, Task
from villus.records import Record

_ABOVE_ZERO = 1e-6


class Figures(Record):
    """What is measured of all frames, and again of each device's."""

    tasks: dict[str, TaskFigures]
    lesions: LesionFigures | None = None
    boxes: BoxFigures | None = None
    false_episodes_per_1000: Estimate | None = None
    """Episodes that include no finding, for each 1,000 frames that show none."""
    flagged_per_1000: Estimate | None = None
    """Such frames that pass any threshold."""
    unfamiliar: float | None = None
    """The share of frames that the model does not recognise. Predictions do not say."""


class Evaluation(Figures):
    """What `evaluation.json` holds."""

    format_version: int = 1
    villus: str = __version__
    model: str
    model_hash: str
    from_predictions: bool = False
    """Then `model` and `model_hash` are those of the table of predictions."""
    second_look: bool = False
    """Whether the findings had one."""
    split: str
    frames: int
    patients: int
    patients_trained_on: list[str]
    """Known by their names, or by frames of the bundled model's."""
    patients_tuned_on: list[str]
    warnings: list[str]
    by_device: dict[str, Figures]
    by_fold: dict[str, Figures] = Field(default_factory=dict)

    def over_folds(self, task: str) -> str:
        """The mean and standard deviation of the folds' main figures, or nothing with under two of them."""
        mains = [one.tasks[task].main for one in self.by_fold.values() if task in one.tasks]
        values = [main.value for main in mains if main]
        if len(values) < 2:
            return ""
        return f"{np.mean(values):.3f} (SD {np.std(values, ddof=1):.3f}) over {len(values)} folds"


class Predicted:
    """A table, and each task's probabilities for each of its rows.

    `thresholds` are shaped as the scores, for each multi-label task. The `decided` tasks have only 0 and 1.
    """

    def __init__(
        self,
        table: LabelTable,
        scores: dict[str, Floats],
        thresholds: dict[str, NDArray[np.floating]],
        decided: Collection[str] = (),
    ) -> None:
        self.table, self.scores, self.thresholds, self.decided = table, scores, thresholds, set(decided)
        self.unfamiliar = np.zeros(len(table), bool)

    def figures_by(self, names: Collection[str]) -> dict[str, Figures]:
        """The figures of the rows that share a name, such as their device's."""
        kinds = sorted(set(names) - {""}, key=natural_key)
        return {kind: self.figures(np.flatnonzero(np.asarray(names) == kind)) for kind in kinds}

    def figures(self, rows: NDArray[np.int64]) -> Figures:
        """The figures of these rows."""
        table, tasks = self.table.take(rows), {}
        for name, labels in table.tasks.items():
            if labels.known.any():
                bars = self.thresholds[name][rows] if labels.multi_label else None
                measured = measure(labels, self.scores[name][rows], table.groups, thresholds=bars)
                tasks[name] = measured.without_probabilities() if name in self.decided else measured
        figures = Figures(tasks=tasks)
        if "findings" not in tasks:
            return figures
        rows = rows[table.tasks["findings"].known]
        rows = rows[np.argsort(self.table.groups[rows], kind="stable")]
        patients = np.split(rows, np.unique(self.table.groups[rows], return_index=True)[1][1:])
        outcomes = [self.as_exam(one) for one in patients]
        counts = [
            (outcome.clean_frames, len(outcome.false), self._false_alarms(one))
            for one, outcome in zip(patients, outcomes, strict=True)
            if outcome.clean_frames
        ]
        if not counts:
            return figures
        clean, false, flagged = (resample_patients(len(counts)) @ np.array(counts)).T
        found = {
            "lesions": None if "findings" in self.decided else lesion_figures(outcomes),
            "false_episodes_per_1000": estimate(1000 * false / clean),
            "flagged_per_1000": estimate(1000 * flagged / clean),
        }
        return figures.model_copy(update=found)

    def as_exam(self, rows: NDArray[np.int64]) -> Outcome:
        """How one patient's rows fare, when they are read in order as an exam."""
        rows, frames = in_order(self.table, rows)
        return judge(self.episodes(rows), self.table.tasks["findings"].take(rows), frames)

    def episodes(self, rows: NDArray[np.int64]) -> list[Flagged]:
        """Those of an exam that has these rows as its images."""
        scores = self.scores["findings"][rows]
        flagged = scores * passing(scores, self.thresholds["findings"][rows])
        classes = self.table.tasks["findings"].classes
        task = Task(classes=classes, multi_label=True, thresholds=(_ABOVE_ZERO,) * len(classes))
        return find_episodes({"findings": task}, {"findings": flagged}, ~self.unfamiliar[rows])

    def _false_alarms(self, rows: NDArray[np.int64]) -> int:
        rows = rows[self.table.tasks["findings"].take(rows).clean & ~self.unfamiliar[rows]]
        return int(
            passing(self.scores["findings"][rows], self.thresholds["findings"][rows]).any(axis=1).sum()
        )


class Scored(Predicted):
    """A table, and what a model made of each of its rows."""

    def __init__(
        self, model: Model, table: LabelTable, stills: StillScores, features: NDArray[np.float16]
    ) -> None:
        thresholds = {
            name: np.broadcast_to(task.thresholds or 0.5, stills.scores[name].shape)
            for name, task in stills.tasks.items()
            if task.multi_label
        }
        super().__init__(table, stills.scores, thresholds)
        self.model, self.stills, self.features, self.unfamiliar = model, stills, features, stills.unfamiliar

    def figures(self, rows: NDArray[np.int64]) -> Figures:
        """With the boxes' figures, and the share of unfamiliar frames."""
        figures = super().figures(rows)
        boxes = self._boxes(rows) if "findings" in figures.tasks else None
        unfamiliar = round(float(self.unfamiliar[rows].mean()), 4)
        return figures.model_copy(update={"boxes": boxes, "unfamiliar": unfamiliar})

    def episodes(self, rows: NDArray[np.int64]) -> list[Flagged]:
        """With as few second looks as an exam of this length gets."""
        task, first = self.model.tasks["findings"], self.stills.first_pass["findings"][rows]
        seen, second, examined = ~self.stills.unfamiliar[rows], self.model.record.second_look, None
        if second and self.stills.looks:  # Every still has had a second look, but an exam affords few.
            features = self.features[rows]
            taught = taught_candidates({"findings": task}, {"findings": first}, seen, features)
            own = exam_candidates(task, second, first, seen, features)
            images = np.union1d(own, taught)
            looks = self.stills.looks.take(rows[images])
            examined = Examined(second, images, looks, features, for_taught=np.setdiff1d(taught, own))
        return find_episodes({"findings": task}, {"findings": first}, seen, examined)

    def _boxes(self, rows: NDArray[np.int64]) -> BoxFigures | None:
        second, looks = self.model.record.second_look, self.stills.looks
        if not (second and looks and BOXES in self.table.columns):
            return None
        labelled = []
        for cell in self.table.columns[BOXES][rows]:
            boxes = [box for box in parse_boxes(cell) if box.finding in second.classes]
            labelled.append(
                np.reshape([(second.classes.index(box.finding), *box[1:]) for box in boxes], (-1, 5))
            )
        return box_figures(self.table.groups[rows], looks.boxes[rows], labelled)
