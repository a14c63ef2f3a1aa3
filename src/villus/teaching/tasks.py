"""Which tasks and classes a new model gets."""

from collections.abc import Iterable, Mapping

import numpy as np

from villus.errors import TableError
from villus.labels import UNKNOWN, Labels
from villus.labels.table import NOT_TASKS
from villus.models import Model
from villus.vocabulary import KNOWN_TASKS

_FIXED_COLUMNS = ("image", "frame", "time_s", "time_basis", "path", "file", "unfamiliar")


def check_task_name(task: str, others: Iterable[str] = ()) -> None:
    """A task's columns are `<task>_<class>`, and no other column may start that way."""
    clashes = [name for name in _FIXED_COLUMNS if name == task or name.startswith(f"{task}_")]
    clashes += [
        name for name in (*KNOWN_TASKS, *others) if name.startswith(f"{task}_") or task.startswith(f"{name}_")
    ]
    if clashes or task in NOT_TASKS:
        raise TableError(
            f"A task named '{task}' would give columns that clash with '{[*clashes, task][0]}'. Rename it."
        )


def check_teachable(tasks: Mapping[str, Labels], base: Model | None, *, has_background: bool = False) -> None:
    """Refuse tasks that have nothing to tell apart. With `has_background`, unlabelled frames stand for 'none'."""
    if not tasks:
        raise TableError("There are no labels to learn from. Fill in a task column, and name it with --task.")
    old = base.tasks if base else {}
    for task, labels in tasks.items():
        check_task_name(task, (*old, *tasks))
        if task in old and labels.multi_label and not old[task].multi_label:
            raise TableError(
                f"The model's '{task}' takes one label a frame, and these have several. Rename the task."
            )
        shown = (labels.values == 1).any(axis=0)
        contrast = (labels.values[:, shown] == 0).any() or (has_background and labels.multi_label)
        if task not in old and not (shown.any() and contrast):
            raise TableError(
                f"'{task}' has nothing to tell apart among the training frames. "
                "Label frames of at least two classes, or some that show it and some that show none."
            )


def with_tasks_of(base: Model, tasks: Mapping[str, Labels], rows: int) -> dict[str, Labels]:
    """The labels, widened to every task and class that `base` knows."""
    widened = {}
    for name, task in base.tasks.items():
        labels = tasks.get(name) or Labels(
            task.classes, task.multi_label, np.full((rows, len(task.classes)), UNKNOWN, np.int8)
        )
        classes = list(dict.fromkeys((*task.classes, *labels.classes)))
        if name == "organ":
            classes.sort(key=KNOWN_TASKS[name].index)
        widened[name] = Labels(labels.classes, task.multi_label, labels.values).over(classes)
    return widened | {name: labels for name, labels in tasks.items() if name not in widened}
