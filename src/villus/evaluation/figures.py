"""A model's figures on the scored rows of a label table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus import __version__
from villus.evaluation.boxes import BoxFigures, box_figures
from villus.evaluation.lesions import LesionFigures, Outcome, in_order, judge, lesion_figures
from villus.evaluation.metrics import Estimate, TaskFigures, estimate, measure, resample_patients
from villus.labels import LabelTable
from villus.labels.boxes import BOXES, parse_boxes
from villus.measures import Examined, exam_candidates, find_episodes
from villus.measures.candidates import taught_candidates
from villus.models import Model, StillScores
from villus.records import Record


class Figures(Record):
    """What is measured of all frames, and again of each device's."""

    tasks: dict[str, TaskFigures]
    lesions: LesionFigures | None = None
    boxes: BoxFigures | None = None
    false_episodes_per_1000: Estimate | None = None
    """Episodes that include no finding, for each 1,000 frames that show none."""
    flagged_per_1000: Estimate | None = None
    """Such frames that pass any threshold."""
    unfamiliar: float
    """The share of frames that the model does not recognise."""


class Evaluation(Figures):
    """What `evaluation.json` holds."""

    format_version: int = 1
    villus: str = __version__
    model: str
    model_hash: str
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


@dataclass(frozen=True)
class Scored:
    """A table, and what a model made of each of its rows."""

    model: Model
    table: LabelTable
    stills: StillScores
    features: NDArray[np.float16]

    def figures(self, rows: NDArray[np.int64]) -> Figures:
        """The figures of these rows."""
        table = self.table.take(rows)
        tasks = {
            name: measure(
                labels,
                self.stills.scores[name][rows],
                table.groups,
                thresholds=self.stills.tasks[name].thresholds,
            )
            for name, labels in table.tasks.items()
            if labels.known.any()
        }
        figures = Figures(tasks=tasks, unfamiliar=round(float(self.stills.unfamiliar[rows].mean()), 4))
        if "findings" not in tasks:
            return figures
        figures = figures.model_copy(update={"boxes": self._boxes(rows)})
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
            "lesions": lesion_figures(outcomes),
            "false_episodes_per_1000": estimate(1000 * false / clean),
            "flagged_per_1000": estimate(1000 * flagged / clean),
        }
        return figures.model_copy(update=found)

    def as_exam(self, rows: NDArray[np.int64]) -> Outcome:
        """How one patient's rows fare, when they are read in order as an exam."""
        rows, frames = in_order(self.table, rows)
        task, first = self.model.tasks["findings"], self.stills.first_pass["findings"][rows]
        seen, second, examined = ~self.stills.unfamiliar[rows], self.model.record.second_look, None
        if second and self.stills.looks:  # Every still has had a second look, but an exam affords few.
            features = self.features[rows]
            taught = taught_candidates({"findings": task}, {"findings": first}, seen, features)
            own = exam_candidates(task, second, first, seen, features)
            images = np.union1d(own, taught)
            looks = self.stills.looks.take(rows[images])
            examined = Examined(second, images, looks, features, for_taught=np.setdiff1d(taught, own))
        episodes = find_episodes({"findings": task}, {"findings": first}, seen, examined)
        return judge(episodes, self.table.tasks["findings"].take(rows), frames)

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

    def _false_alarms(self, rows: NDArray[np.int64]) -> int:
        rows = rows[self.table.tasks["findings"].take(rows).clean & ~self.stills.unfamiliar[rows]]
        passed = self.stills.scores["findings"][rows] >= (self.stills.tasks["findings"].thresholds or 0.5)
        return int(passed.any(axis=1).sum())
