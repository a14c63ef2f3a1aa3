"""Rename or delete one of a clinic's own events, in its studies and in the model that they use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from villus.errors import ModelError, StudyError, file_errors
from villus.files import StrPath
from villus.models import Model
from villus.pipeline import rescore
from villus.pipeline.refresh import refresh, refresh_cohort
from villus.progress import Progress, silent
from villus.readings.classes import offered_classes, spell_class
from villus.readings.edits import EventEdit
from villus.studies import Study, open_studies
from villus.studies.model_store import new_model_folder
from villus.tables import plain_name
from villus.teaching.origin import Origin, heads_of, save_taught, taught_tasks
from villus.teaching.teach_model import model_in_use
from villus.vocabulary import KNOWN_TASKS


@dataclass(frozen=True)
class EventChanged:
    """What renaming or deleting an event did."""

    name: str | None
    """The new name, as Villus spells it."""
    studies: int
    """How many had labels of it."""
    model: Model | None
    """The model that the studies use now, if they needed a new one."""
    warnings: list[str]


@file_errors()
def rename_event(folder: StrPath, event: str, name: str, *, progress: Progress = silent) -> EventChanged:
    """Rename an event in every reader's labels and in the studies' model. Labels that have that name join it."""
    return _change(Path(folder), event, name, progress)


@file_errors()
def delete_event(folder: StrPath, event: str, *, progress: Progress = silent) -> EventChanged:
    """Delete an event's labels, verdicts and head. Each study's history can undo its part."""
    return _change(Path(folder), event, None, progress)


def own_events(studies: Sequence[Study], model: Model) -> list[str]:
    """The events that readers named in these studies, or that the model was taught."""
    untaught = Origin.of(model).untaught
    trained = (
        () if taught_tasks(untaught) else untaught.tasks
    )  # An earlier Villus did not keep the two apart.
    tasks = (*(task for task, _ in _named(studies)), *model.tasks)
    return [task for task in dict.fromkeys(tasks) if task not in KNOWN_TASKS and task not in trained]


def _named(studies: Sequence[Study]) -> list[tuple[str, str]]:
    return [pair for study in studies for reading in study.readings.values() for pair in reading.classes]


def _change(folder: Path, event: str, name: str | None, progress: Progress) -> EventChanged:
    studies, event = open_studies(folder), plain_name(event)
    model = model_in_use(studies)
    if event not in (events := own_events(studies, model)):
        raise StudyError(
            f"'{event}' is no event of your own. These studies have: {', '.join(events) or 'none'}."
        )
    if name is not None:
        name = _checked_name(name, event, studies, model)
    labelled, warnings = 0, []
    for study in studies:
        readers = [
            reader
            for reader, reading in study.readings.items()
            if event in {task for task, _ in reading.classes}
        ]
        for reader in readers:
            study = replace(study, reader=reader).edit(EventEdit(task=event, name=name))
        if readers:
            labelled += 1
            warnings += refresh(study)
    if event not in model.tasks and event not in Origin.of(model).examples:
        for cohort in {study.folder.parent for study in studies}:
            warnings += refresh_cohort(cohort)
        return EventChanged(name, labelled, None, warnings)
    changed = _with_event_as(model, event, name, new_model_folder(folder))
    kin = [study.folder for study in studies if study.model_used.trunk_hash == model.trunk_hash]
    warnings += rescore(*kin, model=changed, progress=progress).warnings
    return EventChanged(name, labelled, changed, warnings)


def _checked_name(name: str, event: str, studies: Sequence[Study], model: Model) -> str:
    offered = offered_classes(model.tasks, _named(studies))
    if plain_name(name) in (*KNOWN_TASKS, event):
        raise StudyError(f"'{plain_name(name)}' is taken. Choose another name.")
    name, _ = spell_class(name, name, {task: classes for task, classes in offered.items() if task != event})
    if name in model.tasks:
        raise ModelError(
            f"The model has an event '{name}' already. Choose another name, or delete that one first."
        )
    return name


def _with_event_as(model: Model, event: str, name: str | None, out: Path) -> Model:
    """An event's class has the event's own name, and is renamed with it."""
    origin, heads = Origin.of(model), heads_of(model)
    examples, taught = dict(origin.examples), [task for task in taught_tasks(model) if task != event]
    head, own = heads.pop(event, None), examples.pop(event, None)

    def renamed(classes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name if name and name not in classes and one == event else one for one in classes)

    if name and own:
        examples[name] = replace(own, labels=replace(own.labels, classes=renamed(own.labels.classes)))
    if name and head:
        names = {
            field: renamed(getattr(head.task, field)) for field in ("classes", "unproven", "taught_looks")
        }
        heads[name] = replace(head, task=head.task.model_copy(update=names), accuracy=None)
        taught.append(name)
    base = origin.untaught  # It has the event only if an earlier Villus taught that.
    if event in base.tasks:
        kept = {task: one for task, one in base.tasks.items() if task != event}
        record = base.record.model_copy(update={"tasks": kept})
        base = replace(base, record=record, heads={task: base.heads[task] for task in kept})
    origin = Origin(base, examples)
    return save_taught(out, origin, heads, taught, model.familiarity, landmarks=model.record.landmarks)
