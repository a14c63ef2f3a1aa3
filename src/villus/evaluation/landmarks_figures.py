"""How close automatic landmarks come to true ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.records import Record
from villus.sections import Landmark, Sections, tolerance
from villus.vocabulary import LANDMARKS

RIGHT_WITHIN_S = 300


@dataclass(frozen=True)
class Comparison:
    """One landmark of one exam, in images. `truth` is None when the exam lacks it."""

    name: str
    truth: int | None
    found: Landmark | None
    error: int | None
    """Automatic less true. A missed landmark counts from where the sections leave the passage: the
    exam's start or its end, as a rule. Giving no answer therefore never improves a figure."""
    right: bool
    """Given, and within `tolerance` of the truth; where there is a clock, also within `RIGHT_WITHIN_S`."""


class LandmarkFigures(Record):
    """Errors and widths count images. A share or an error is None when nothing was there to measure."""

    present: int
    lacking: int
    missed: int
    invented: int
    median_error: float | None
    p90_error: float | None
    mean_error: float | None
    coverage: float | None
    """The share of the landmarks given whose interval holds the truth. An invented one does not."""
    median_width: float | None
    right: float | None
    """The share of the landmarks given that are right. An invented one is not."""
    high: float | None
    """The share of the landmarks given that are `high`."""
    high_right: float | None
    """The share of `high` landmarks that are right."""


def compare(
    sections: Sections, truth: Mapping[str, int | None], time_s: NDArray[np.floating] | None = None
) -> list[Comparison]:
    """Compare each landmark that `truth` names."""
    furthest = np.maximum.accumulate(sections.organ())
    comparisons = []
    for name, true in truth.items():
        passage = int(np.searchsorted(furthest, LANDMARKS.index(name) + 1))
        error = None if true is None else passage - true
        found, right = sections.landmarks[name], False
        if found and true is not None:
            apart_s = 0 if time_s is None else np.nan_to_num(abs(time_s[found.image] - time_s[true]))
            right = bool(abs(found.image - true) <= tolerance(sections.images) and apart_s <= RIGHT_WITHIN_S)
        comparisons.append(Comparison(name, true, found, error, right))
    return comparisons


def landmark_figures(comparisons: Sequence[Comparison]) -> LandmarkFigures:
    errors = [abs(one.error) for one in comparisons if one.error is not None]
    given = [(one, one.found) for one in comparisons if one.found]
    covered = [
        one.truth is not None and mark.interval[0] <= one.truth <= mark.interval[1] for one, mark in given
    ]
    return LandmarkFigures(
        present=len(errors),
        lacking=len(comparisons) - len(errors),
        missed=sum(one.truth is not None and not one.found for one in comparisons),
        invented=sum(one.truth is None for one, _ in given),
        median_error=_percentile(errors, 50),
        p90_error=_percentile(errors, 90),
        mean_error=_mean(errors),
        coverage=_mean(covered),
        median_width=_percentile([mark.interval[1] - mark.interval[0] + 1 for _, mark in given], 50),
        right=_mean([one.right for one, _ in given]),
        high=_mean([mark.confidence == "high" for _, mark in given]),
        high_right=_mean([one.right for one, mark in given if mark.confidence == "high"]),
    )


def _percentile(values: Sequence[int], percent: float) -> float | None:
    return round(float(np.percentile(values, percent)), 1) if values else None


def _mean(values: Sequence[float]) -> float | None:
    return round(float(np.mean(values)), 4) if values else None
