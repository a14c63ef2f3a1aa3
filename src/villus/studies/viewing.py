"""Which frames each reader has had on screen. That is no edit: it has no history, and leaves a signature alone."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import Field

from villus.errors import StudyError, file_errors
from villus.files import write_text
from villus.measures import Marks, runs
from villus.records import Record, read_record
from villus.studies.given import STUDY_FORMAT
from villus.studies.lock import locked
from villus.studies.study import Study

VIEWED_FILE = "viewed.json"
_GLANCE = 20  # In frames: so many show when a study is only opened.


class Viewed(Record):
    """What one reader has seen of an exam."""

    ranges: tuple[tuple[int, int], ...] = ()
    """The first and last frame of each stretch, in order."""
    frame: int | None = None
    """Where the reader last was."""

    def images(self, study: Study) -> Marks:
        """Marks the images that were seen."""
        ends = np.searchsorted(study.frames, np.array(self.ranges, np.int64).reshape(-1, 2), "right") - 1
        steps = np.zeros(study.images + 1, np.int64)
        np.add.at(steps, ends[:, 0].clip(min=0), 1)
        np.add.at(steps, ends[:, 1].clip(min=0) + 1, -1)
        return np.asarray(steps[:-1].cumsum() > 0)


class _ViewedFile(Record):
    format_version: int = STUDY_FORMAT
    fingerprint: str
    readers: dict[str, Viewed] = Field(default_factory=dict)


@file_errors()
def viewed(study: Study) -> Viewed:
    """What this study's reader has seen so far."""
    return _readers(study).get(study.reading.reader, Viewed())


@file_errors()
def mark_viewed(study: Study, ranges: Iterable[tuple[int, int]], *, at: int | None = None) -> Viewed:
    """Add stretches of frames, both ends included, to those seen, and remember that the reader is `at` a frame."""
    ranges, last = tuple(ranges), study.notes.source_frames - 1
    if not all(0 <= start <= end <= last for start, end in (*ranges, (at or 0, at or 0))):
        raise StudyError(f"Give ranges in order, and within the exam, whose frames run from 0 to {last:,}.")
    with locked(study.folder):
        readers = _readers(study)
        before = readers.get(study.reading.reader, Viewed())
        seen = Viewed(ranges=before.ranges + ranges).images(study)
        now = Viewed(
            ranges=study.frames[runs(seen) - (0, 1)].tolist(), frame=before.frame if at is None else at
        )
        if now != before:
            record = _ViewedFile(fingerprint=study.fingerprint, readers=readers | {study.reading.reader: now})
            write_text(study.folder / VIEWED_FILE, record.model_dump_json())
        return now


def has_been_viewed(folder: Path) -> bool:
    """Whether a reader has had more than a glance at the study in this folder."""
    record = _read(folder)
    seen = record.readers.values() if record else ()
    return any(sum(end - start + 1 for start, end in one.ranges) > _GLANCE for one in seen)


def _readers(study: Study) -> dict[str, Viewed]:
    record = _read(study.folder)
    return record.readers if record and record.fingerprint == study.fingerprint else {}


def _read(folder: Path) -> _ViewedFile | None:
    if not (path := folder / VIEWED_FILE).is_file():
        return None
    remedy = "Delete that file: it only says which frames have been on screen."
    return read_record(path, _ViewedFile, newest=STUDY_FORMAT, error=StudyError, remedy=remedy)
