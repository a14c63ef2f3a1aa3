"""True landmarks, from a table or from the readers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.clocks import image_at
from villus.errors import TableError
from villus.files import StrPath
from villus.studies import Study
from villus.tables import Table, class_name, read_table
from villus.tables.landmarks import landmark_heading
from villus.vocabulary import LANDMARK_WORDS, LANDMARKS

_EXAM = ("exam", "exam_id", "study", "study_id", "group")


@dataclass(frozen=True)
class TrueLandmarks:
    exam: str
    frames: dict[str, int | None]
    """Source frames, from 0, in anatomical order. None when the exam lacks the landmark."""
    where: str

    def images(self, frames: NDArray[np.integer]) -> dict[str, int | None]:
        """The image that shows each frame. A first entry at the first image is no passage that the exam shows."""
        end = int(frames[-1] + (np.median(np.diff(frames)) if len(frames) > 1 else 1))
        images: dict[str, int | None] = {}
        for name, frame in self.frames.items():
            if frame is not None and frame >= end:
                raise TableError(
                    f"{self.where}: the {LANDMARK_WORDS[name]} is frame {frame}, but the frames of "
                    f"'{self.exam}' run from 0 to {end - 1}. Give positions in the source, as frames.csv lists them."
                )
            image = 0 if frame is None else image_at(np.asarray(frames, np.int64), frame)
            images[name] = image if image > 0 else None
        return images


def confirmed_truth(study: Study) -> TrueLandmarks | None:
    """The landmarks that a reader or a sheet confirmed or removed, if any. The others are not judged."""
    frames: dict[str, int | None] = {}
    for name, mark in study.sections.landmarks.items():
        if mark and mark.confidence == "confirmed":
            frames[name] = int(study.frames[mark.image])
        elif study.sections.absent.get(name) == "removed":
            frames[name] = None
    return TrueLandmarks(study.name, frames, study.name) if frames else None


def _frame_columns(table: Table) -> dict[str, str]:
    """The column that gives each landmark's frame. One that is given only in another way is refused."""
    columns = {
        f"first_{class_name('organ', name[6:])}": name for name in table.cells if name.startswith("first_")
    }
    headings = {name: heading for name in table.cells if (heading := landmark_heading(name))}
    columns |= {heading.landmark: name for name, heading in headings.items() if heading.counts == "frames"}
    for name, heading in headings.items():
        if heading.landmark not in columns:
            raise TableError(
                f"{table.path.name}: true landmarks are frames, and '{table.headers[name]}' may hold something "
                f"else. Give frames, from 0, in a column named {heading.landmark}."
            )
    return columns


def read_truth(path: StrPath) -> list[TrueLandmarks]:
    """Read a table with a row for each exam, and the frame of each of its landmarks."""
    table = read_table(path, _EXAM)
    spelled = _frame_columns(table)
    columns = {name: table.numbers(spelled[name], whole=True) for name in LANDMARKS if name in spelled}
    if not columns or not len(table):
        raise TableError(
            f"{table.path.name} needs a row for each exam, and columns from: {', '.join(LANDMARKS)}."
        )
    rows: dict[str, TrueLandmarks] = {}
    for row, exam in enumerate(table.cells[table.find(*_EXAM) or ""]):
        frames = {
            name: None if np.isnan(column[row]) else int(column[row]) for name, column in columns.items()
        }
        given = [0, *(frame for frame in frames.values() if frame is not None)]
        if not exam or exam.casefold() in rows:
            raise TableError(
                f"{table.where(row)}: the exam '{exam}' is empty or has another row. Give each exam one."
            )
        if given != sorted(given):
            raise TableError(
                f"{table.where(row)}: the landmarks must rise from 0 in the order {', '.join(columns)}. "
                "Leave a cell empty if the exam lacks that landmark."
            )
        rows[exam.casefold()] = TrueLandmarks(exam, frames, table.where(row))
    return list(rows.values())
