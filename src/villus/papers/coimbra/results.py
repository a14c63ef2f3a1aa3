"""What `villus reproduce coimbra` finds. Errors count images: rows of the label table."""

from villus.evaluation.landmarks_figures import LandmarkFigures
from villus.records import Record


class Estimate(Record):
    """One junction as Max Z placed it in an exam that was left out: a point of Figure 1."""

    exam: str
    landmark: str
    error: int | None
    """None when the exam lacks the junction."""
    correct: bool
    share: float
    true_share: float | None
    position: tuple[float, float] | None
    in_area: bool | None
    """None without a position, or without an area."""


class AreaRow(Record):
    """One junction of Table 1. A share is None when it would divide by nothing."""

    junction: str
    estimates: int
    correct: int
    mean_error: float | None
    median_error: float | None
    correct_accuracy: float | None
    """Of the estimates inside the area, the share that are correct."""
    correct_recall: float | None
    """Of the correct estimates, the share that are inside."""
    incorrect_accuracy: float | None
    """Of the estimates outside the area, the share that are incorrect."""
    incorrect_recall: float | None
    """Of the incorrect estimates, the share that are outside."""
    high_confidence_mean_error: float | None
    high_confidence_median_error: float | None


class MethodRow(Record):
    """One row of Table 2."""

    method: str
    accuracy: float
    """The share of labelled images that are classified rightly, before any fit."""
    se: float
    """The sum of the junctions' median errors."""
    junctions: dict[str, LandmarkFigures]


class Trial(Record):
    accuracy: float
    se: float


class Step(Record):
    """One column of Table 3: how L2 does without each remaining coefficient, and which one then goes."""

    without: dict[str, Trial]
    removed: str


class CoimbraResults(Record):
    format_version: int = 1
    exams: int
    images: int
    folds: int
    correct_within: int
    kernels: tuple[str, ...]
    """The kernel chosen in each fold."""
    table1: tuple[AreaRow, ...]
    table2: tuple[MethodRow, ...]
    table3: tuple[Step, ...]
    estimates: tuple[Estimate, ...]
    saved_classifier: str
    notes: tuple[str, ...]
