"""Heads from stored features, without PyTorch."""

from villus.teaching.changes import Changes, Moved, preview
from villus.teaching.events import EventChanged, delete_event, own_events, rename_event
from villus.teaching.learning import TaskReport
from villus.teaching.suggestions import Suggestion
from villus.teaching.teach_model import Taught, model_in_use, teach, teachable

__all__ = [
    "Changes",
    "EventChanged",
    "Moved",
    "Suggestion",
    "TaskReport",
    "Taught",
    "delete_event",
    "model_in_use",
    "own_events",
    "preview",
    "rename_event",
    "teach",
    "teachable",
]
