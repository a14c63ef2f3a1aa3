"""The classes that a reader may label with, and the checks on new ones."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from villus.errors import StudyError, VillusError
from villus.studies import Edit, EpisodeEdit, LabelEdit, Study, Summary
from villus.studies.edits import EDITS_FILE, read_edits
from villus.studies.manifest import read_manifest
from villus.tables import class_name, plain_name
from villus.teaching.tasks import check_task_name
from villus.vocabulary import KNOWN_TASKS

CLOSED_TASKS = ("organ", "motility")
_LONGEST_NAME = 60


class Classes:
    """Remembers the names used in any study of the cohort, so that one event gets one spelling."""

    def __init__(self) -> None:
        self._named: dict[tuple[str, str], None] = {}

    def learn(self, studies: Iterable[Path]) -> None:
        for folder in studies:
            if (folder / EDITS_FILE).exists():
                with suppress(StudyError):  # The list of studies says which are damaged.
                    edits = [
                        one.edit for one in read_edits(folder, read_manifest(folder).fingerprint).entries
                    ]
                    self._named |= {
                        (one.task, one.label): None for one in edits if isinstance(one, LabelEdit)
                    }

    def of(self, study: Study) -> dict[str, list[str]]:
        known = {**KNOWN_TASKS, **{name: task.classes for name, task in study.tasks.items()}}
        tasks = {task: dict.fromkeys(classes) for task, classes in known.items()}
        for task, label in list(self._named):
            if label != "none":
                tasks.setdefault(task, {})[label] = None
        return {task: list(tasks[task]) for task in sorted(tasks, key=lambda task: task != "findings")}

    def name(self, study: Study, task: str, label: str) -> tuple[str, str]:
        """A task and a class as Villus spells them."""
        task, tasks = plain_name(task), self.of(study)
        label = class_name(task, label)
        if not (task and label) or max(len(task), len(label)) > _LONGEST_NAME:
            raise VillusError(f"A name needs 1 to {_LONGEST_NAME} letters or digits.")
        if task not in tasks:
            check_task_name(task, tasks)
            if label == "none":
                raise VillusError("'none' means that a frame shows no class. Choose another name.")
        elif task in CLOSED_TASKS and label not in (*tasks[task], "none"):
            raise VillusError(
                f"'{task}' has a fixed set of classes: {', '.join(tasks[task])}. Add '{label}' as a new event."
            )
        self._named[task, label] = None
        return task, label

    def completed(self, study: Study, summary: Summary, edit: Edit) -> Edit:
        """The edit as it goes in the log. A verdict keeps the comment that another tab wrote, and the reverse."""
        if isinstance(edit, LabelEdit):
            task, label = self.name(study, edit.task, edit.label)
            return edit.model_copy(update={"task": task, "label": label})
        if isinstance(edit, EpisodeEdit):
            for one in summary.episodes:
                if (one.task, one.label) == (edit.task, edit.label) and one.start <= edit.frame <= one.end:
                    unsaid = {"verdict", "comment"} - edit.model_fields_set
                    return edit.model_copy(update={name: getattr(one, name) for name in unsaid})
            raise StudyError("That episode is gone: the study has been analysed again. Choose it anew.")
        return edit
