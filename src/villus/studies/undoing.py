"""A study's history, and undoing or redoing one of its steps."""

from contextlib import suppress

from villus.errors import StudyError
from villus.readings import ClockEdit, RedoEdit, Step, UndoEdit, read_log
from villus.readings.history import steps
from villus.studies import store
from villus.studies.study import Study, open_study


def history(study: Study) -> list[Step]:
    """This reader's edits in words, oldest first, each in force, superseded or undone."""
    return steps(study.edits, study.reading)


def undo(study: Study, step: str) -> Study:
    """Undo the edit with this id. Clocks that were read in one go are undone in all their studies."""
    return _with_its_batch(study, UndoEdit(target=step))


def redo(study: Study, step: str) -> Study:
    """The reverse of `undo`. It is refused if a newer edit has set the same thing."""
    return _with_its_batch(study, RedoEdit(target=step))


def _with_its_batch(study: Study, edit: UndoEdit | RedoEdit) -> Study:
    study = study.edit(edit)
    concerned = study.edits.made[edit.target].edit
    if not (isinstance(concerned, ClockEdit) and concerned.batch):
        return study
    for folder in store.find_studies(study.folder.parent):
        # A study in which this was done already, or which has a newer clock, is left as it is.
        with suppress(StudyError):
            for entry in read_log(folder, store.read_identity(folder)[0]).made.values():
                if isinstance(entry.edit, ClockEdit) and entry.edit.batch == concerned.batch:
                    open_study(folder, reader=study.reader).edit(type(edit)(target=entry.id))
    return study
