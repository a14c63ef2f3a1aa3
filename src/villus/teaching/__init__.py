"""Heads from stored features, without PyTorch."""

from villus.teaching.job import TaskReport, Taught, teach
from villus.teaching.suggestions import Suggestion

__all__ = ["Suggestion", "TaskReport", "Taught", "teach"]
