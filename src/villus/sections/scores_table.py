"""Sections from a table of any classifier's organ scores."""

import numpy as np
from numpy.typing import NDArray

from villus.errors import TableError, file_errors
from villus.files import StrPath
from villus.midnight import past_midnight
from villus.records import Record
from villus.sections.decoder import find_sections
from villus.sections.evidence import Evidence
from villus.sections.result import Reason
from villus.sections.times import LandmarkReport, Transit, describe_landmarks, transits
from villus.sections.words import describe_warnings
from villus.tables import Table, class_name, read_table
from villus.tables.values import is_missing
from villus.vocabulary import ORGANS

_FRAME = ("frame", "frame_number", "frame_index")
_COLUMNS = ", ".join(f"organ_{organ}" for organ in ORGANS)


class Stretch(Record):
    """Source frames from `first` to `last`, both included."""

    organ: str
    first: int
    last: int


class Segmentation(Record):
    format_version: int = 1
    frames: int
    landmarks: dict[str, LandmarkReport | None]
    landmarks_absent: dict[str, Reason]
    landmarks_doubtful: tuple[str, ...]
    """The absent landmarks that the exam may show after all."""
    sections: tuple[Stretch, ...]
    transits: dict[str, Transit | None]
    warnings: tuple[str, ...]
    calibrated_on: str


@file_errors()
def segment(scores_csv: StrPath) -> Segmentation:
    """Divide one exam into organs, from a table with `frame`, `organ_<class>` and, if known, `time_s`.

    Each row is one image. Scores may be probabilities or 0/1 decisions; a row of empty or equal scores
    has no vote.
    """
    table = read_table(scores_csv, _FRAME)
    columns = _organ_columns(table)
    if not len(table):
        raise TableError(f"{table.path.name} has a header but no rows. Add a row for each image.")
    frames, order = _frames(table)
    time_s = _clock(table, order)
    scored = {organ for name, organ in columns.items() if not all(map(is_missing, table.cells[name]))}
    missing = tuple(organ for organ in ORGANS if organ not in scored)
    sections = find_sections(Evidence(_scores(table, columns)[order], lacking=missing))
    return Segmentation(
        frames=len(frames),
        landmarks=describe_landmarks(sections, frames, time_s),
        landmarks_absent=sections.absent,
        landmarks_doubtful=sections.doubtful,
        sections=tuple(
            Stretch(organ=ORGANS[run.organ], first=int(frames[run.start]), last=int(frames[run.stop - 1]))
            for run in sections.runs
            if run.organ >= 0
        ),
        transits=transits(sections, time_s),
        warnings=(
            *(
                f"There is no organ_{organ} column with scores, so that organ cannot be found."
                for organ in missing
            ),
            *describe_warnings(sections, lambda image: f"frame {frames[image]:,}"),
        ),
        calibrated_on=sections.calibrated_on,
    )


def _organ_columns(table: Table) -> dict[str, str]:
    """The organ that each score column stands for. `organ_mouth` and `organ_esophagus` are both the entrance."""
    prefixed = [name for name in table.cells if name.startswith("organ_")]
    columns = {name: class_name("organ", name.removeprefix("organ_")) for name in prefixed or table.cells}
    for name in prefixed:
        if columns[name] not in ORGANS:
            raise TableError(
                f"{table.path.name}: the column '{table.headers[name]}' names no organ. "
                f"The score columns are {_COLUMNS}. Rename or remove it."
            )
    columns = {name: organ for name, organ in columns.items() if organ in ORGANS}
    if len(set(columns.values())) < 2:
        raise TableError(
            f"{table.path.name} needs a score column for each organ: {_COLUMNS}. "
            f"It has: {', '.join(table.headers.values())[:200]}."
        )
    return columns


def _scores(table: Table, columns: dict[str, str]) -> NDArray[np.float64]:
    scores = np.zeros((len(table), len(ORGANS)))
    for name, organ in columns.items():
        values = table.numbers(name)
        if (values < 0).any():
            row = int((values < 0).argmax())
            raise TableError(
                f"{table.where(row)}: '{table.headers[name]}' is {values[row]:g}, and a score cannot be "
                "negative. Give probabilities, not logits: apply a softmax first."
            )
        scores[:, ORGANS.index(organ)] += np.nan_to_num(values)
    return scores / np.maximum(scores.max(axis=1, keepdims=True), 1e-300)


def _frames(table: Table) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """The frame numbers in order, and the row of each."""
    frames = table.integers(table.find(*_FRAME) or "")
    order = np.argsort(frames, kind="stable")
    frames = frames[order]
    if frames[0] < 0:
        raise TableError(f"{table.where(order[0])}: frame {frames[0]} is negative. Number frames from 0.")
    if (repeated := np.diff(frames) == 0).any():
        place = repeated.argmax()
        raise TableError(
            f"{table.where(order[place + 1])}: frame {frames[place]} is also on line "
            f"{table.lines[order[place]]}. Give one exam in a file, and one row for each image."
        )
    return frames, order


def _clock(table: Table, order: NDArray[np.intp]) -> NDArray[np.float64] | None:
    """Seconds as given; clock times and dates count from the first."""
    if not table.find("time_s"):
        return None
    times = table.times("time_s")
    seconds = times.seconds[order]
    known = np.flatnonzero(np.isfinite(seconds))
    if times.kind == "clock":
        seconds[known] = past_midnight(seconds[known])
    if (backwards := np.diff(seconds[known]) < 0).any():
        place = backwards.argmax()
        raise TableError(
            f"{table.where(order[known[place + 1]])}: 'time_s' is earlier than at the frame before. "
            "Correct it, or remove the column."
        )
    return seconds if times.kind == "seconds" else seconds - seconds[known[0]]
