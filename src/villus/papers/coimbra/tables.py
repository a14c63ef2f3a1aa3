"""The paper's three tables, from exams that were each left out of the fitting."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.evaluation.landmarks_figures import compare, landmark_figures
from villus.papers.coimbra.exams import LabelledExam
from villus.papers.coimbra.fitting import JUNCTIONS_WITH_AREAS, Fit
from villus.papers.coimbra.method import COEFFICIENTS, Array, Rule
from villus.papers.coimbra.results import AreaRow, Estimate, MethodRow, Step, Trial
from villus.sections import Evidence, Sections
from villus.vocabulary import LANDMARKS

Outcome = tuple[LabelledExam, NDArray[np.floating], Sections]
"""An exam, each image's score for each organ, and the sections made of them."""


@dataclass(frozen=True)
class LeftOut:
    exam: LabelledExam
    fit: Fit
    """Made without this exam."""
    vectors: Array

    def outcome(self, rule: Rule, without: Sequence[int] = ()) -> Outcome:
        method = self.fit.methods[rule]
        nearness = method.classifier.nearness(self.vectors, without=without)
        return self.exam, nearness, method.sections(nearness, Evidence(nearness, track=self.exam.track))


def method_row(method: str, outcomes: Iterable[Outcome]) -> MethodRow:
    comparisons, right, labelled = [], 0, 0
    for exam, scores, sections in outcomes:
        comparisons += compare(sections, exam.truth)
        right += int(np.sum(scores.argmax(axis=1) == exam.organ))
        labelled += int(np.sum(exam.organ >= 0))
    junctions = {
        name: landmark_figures([one for one in comparisons if one.name == name]) for name in LANDMARKS
    }
    se = sum(figures.median_error or 0 for figures in junctions.values())
    return MethodRow(method=method, accuracy=round(right / labelled, 4), se=se, junctions=junctions)


def estimates(left_out: Sequence[LeftOut], correct_within: int) -> list[Estimate]:
    """The original method's (Max Z) estimates of the pylorus and the valve."""
    found = []
    for one in left_out:
        images, areas = len(one.vectors), one.fit.methods["max_z"].areas
        for mark in compare(one.outcome("max_z")[2], one.exam.truth):
            if mark.found and mark.name in JUNCTIONS_WITH_AREAS:
                x, y = one.vectors[mark.found.image, :2]
                placed = bool(np.isfinite(x + y))
                found.append(
                    Estimate(
                        exam=one.exam.name,
                        landmark=mark.name,
                        error=mark.error,
                        correct=mark.error is not None and abs(mark.error) <= correct_within,
                        share=mark.found.image / images,
                        true_share=None if mark.truth is None else mark.truth / images,
                        position=(x, y) if placed else None,
                        in_area=mark.found.clear if placed and mark.name in areas else None,
                    )
                )
    return found


def area_row(landmark: str, found: Sequence[Estimate]) -> AreaRow:
    found = [one for one in found if one.landmark == landmark]
    judged = [one for one in found if one.in_area is not None]
    errors = [abs(one.error) for one in found if one.error is not None]
    inside = [abs(one.error) for one in judged if one.in_area and one.error is not None]

    def mean(values: Sequence[float]) -> float | None:
        return round(float(np.mean(values)), 4) if values else None

    return AreaRow(
        junction=JUNCTIONS_WITH_AREAS[landmark],
        estimates=len(found),
        correct=sum(one.correct for one in found),
        mean_error=mean(errors),
        median_error=float(np.median(errors)) if errors else None,
        correct_accuracy=mean([one.correct for one in judged if one.in_area]),
        correct_recall=mean([bool(one.in_area) for one in judged if one.correct]),
        incorrect_accuracy=mean([not one.correct for one in judged if not one.in_area]),
        incorrect_recall=mean([not one.in_area for one in judged if not one.correct]),
        high_confidence_mean_error=mean(inside),
        high_confidence_median_error=float(np.median(inside)) if inside else None,
    )


def eliminate(left_out: Sequence[LeftOut]) -> list[Step]:
    """Step by step, take out of F the coefficient without which L2 has the least SE, until one is left."""
    remaining = sorted({place for one in left_out for place in one.fit.methods["l2"].classifier.used})
    gone: list[int] = []
    steps = []
    while len(remaining) > 1:
        rows = {
            place: method_row("", (one.outcome("l2", [*gone, place]) for one in left_out))
            for place in remaining
        }
        least = min((row.se, -row.accuracy, place) for place, row in rows.items())[2]
        trials = {COEFFICIENTS[place]: Trial(accuracy=row.accuracy, se=row.se) for place, row in rows.items()}
        steps.append(Step(without=trials, removed=COEFFICIENTS[least]))
        remaining.remove(least)
        gone.append(least)
    return steps
