"""Villus reads capsule endoscopy exams, offline. Research software, not a medical device.

Each name below loads its part of the library on first use, so that importing Villus does nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from villus.errors import ExamError, ModelError, StudyError, TableError, VillusError

if TYPE_CHECKING:
    from villus.exams import open_exam
    from villus.labels import read_labels
    from villus.models import load_model
    from villus.models.classifying import classify
    from villus.pipeline import analyze, rescore
    from villus.studies import open_study
    from villus.synthetic.exam import demo
    from villus.training import Settings, train

__version__ = "0.1.0"
__all__ = [
    "ExamError",
    "ModelError",
    "Settings",
    "StudyError",
    "TableError",
    "VillusError",
    "analyze",
    "classify",
    "demo",
    "load_model",
    "open_exam",
    "open_study",
    "read_labels",
    "rescore",
    "train",
]
_HOMES = {
    "Settings": "training",
    "analyze": "pipeline",
    "classify": "models.classifying",
    "demo": "synthetic.exam",
    "load_model": "models",
    "open_exam": "exams",
    "open_study": "studies",
    "read_labels": "labels",
    "rescore": "pipeline",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'villus' has no attribute '{name}'")
    return getattr(import_module(f"villus.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
