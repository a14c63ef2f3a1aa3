"""The classes that a reader may label with, and how their names are spelt."""

from collections.abc import Iterable, Mapping

from villus.errors import StudyError, TableError, VillusError
from villus.models import Task
from villus.readings.terms import FINDING_TYPES, FINDINGS_TASK, finding_type
from villus.tables import class_name, plain_name
from villus.vocabulary import KNOWN_TASKS, NOT_TASKS

Classes = dict[str, list[str]]
"""Each task's classes."""

CLOSED_TASKS = ("organ", "motility")
_FIXED_COLUMNS = ("image", "frame", "time_s", "time_basis", "path", "file", "unfamiliar")
_LONGEST_NAME = 80


def offered_classes(tasks: Mapping[str, Task], named: Iterable[tuple[str, str]]) -> Classes:
    """Villus's own classes, a model's, and the (task, class) pairs that readers have named. Findings come first."""
    known = {**KNOWN_TASKS, **{name: task.classes for name, task in tasks.items()}}
    offered = {"findings": [], **{task: list(classes) for task, classes in known.items()}}
    for task, label in named:
        if label != "none" and label not in offered.setdefault(task, []):
            offered[task].append(label)
    return offered


def spell_class(task: str, label: str, offered: Classes) -> tuple[str, str]:
    """A task and a class as Villus spells them. A new one must fit among those offered."""
    task = plain_name(task)
    label = class_name(task, label)
    if not (task and label) or max(len(task), len(label)) > _LONGEST_NAME:
        raise VillusError(f"A name needs 1 to {_LONGEST_NAME} letters or digits.")
    if label not in offered.get(task, ()) and class_name(task, label.removeprefix("not_")) in offered.get(
        task, ()
    ):
        raise VillusError(
            f"'{label.replace('_', ' ')}' is no class. Give the class itself, and say that it is absent."
        )
    if task not in offered:
        check_task_name(task, offered)
        if task == "none":
            raise VillusError("'none' means that a frame shows no class. Choose another name.")
    elif task in CLOSED_TASKS and label not in (*offered[task], "none"):
        raise VillusError(
            f"'{task}' has a fixed set of classes: {', '.join(offered[task])}. Add '{label}' as a new event."
        )
    return task, label


def spell_type(text: str, offered: Classes) -> str:
    """A finding's type as Villus spells it."""
    name = finding_type(text)
    if name not in FINDING_TYPES:
        _, name = spell_class(FINDINGS_TASK, text, offered)
    if name == "none":
        raise StudyError("A finding cannot be of the type 'none'. Remove it instead.")
    return name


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
