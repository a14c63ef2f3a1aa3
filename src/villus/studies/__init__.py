"""The files of a study and of a cohort."""

from villus.studies.edits import ClockEdit, Edit, EpisodeEdit, LabelEdit, LandmarkEdit, ReturnEdit, UndoEdit
from villus.studies.episodes import Episode
from villus.studies.lock import locked
from villus.studies.study import Study, find_studies, open_studies, open_study
from villus.studies.summary import Summary, summarise

__all__ = [
    "ClockEdit",
    "Edit",
    "Episode",
    "EpisodeEdit",
    "LabelEdit",
    "LandmarkEdit",
    "ReturnEdit",
    "Study",
    "Summary",
    "UndoEdit",
    "find_studies",
    "locked",
    "open_studies",
    "open_study",
    "summarise",
]
