"""From an exam to a study, and from many exams to a cohort."""

from villus.pipeline.analysis import Analysed, Analysis, analyze
from villus.pipeline.publishing import rescore
from villus.pipeline.refresh import refresh, refresh_cohort

__all__ = ["Analysed", "Analysis", "analyze", "refresh", "refresh_cohort", "rescore"]
