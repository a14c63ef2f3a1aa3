"""From an exam to a study, and from many exams to a cohort."""

from villus.pipeline.analysis import Analysed, Analysis, analyze
from villus.pipeline.refresh import refresh, refresh_cohort
from villus.pipeline.rescoring import Rescored, rescore
from villus.pipeline.worklist import WorklistItem, worklist

__all__ = [
    "Analysed",
    "Analysis",
    "Rescored",
    "WorklistItem",
    "analyze",
    "refresh",
    "refresh_cohort",
    "rescore",
    "worklist",
]
