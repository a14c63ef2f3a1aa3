"""`study.json`, which publishes an analysis, and `source.json`, which says where its exam lies."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from villus.errors import StudyError
from villus.exams import ScanNotes, SourceIndex
from villus.files import write_text
from villus.models import Task
from villus.records import Record, read_record
from villus.sections import Sections

STUDY_FORMAT = 1
MANIFEST_FILE = "study.json"
SOURCE_FILE = "source.json"
ANALYSIS_FOLDER = "analysis"

FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class ModelUsed(Record):
    name: str
    hash: str
    trunk_hash: str
    precision: str
    features: int
    tasks: dict[str, Task]


class Given(Record):
    """What the user's spreadsheet says about the exam."""

    study_id: str | None = None
    landmarks: dict[str, int] = Field(default_factory=dict)
    """In frames. They count as confirmed."""
    columns: dict[str, str] = Field(default_factory=dict)


class Manifest(Record):
    """Replacing this file is the one step that publishes an analysis; the files it names never change."""

    format_version: int = STUDY_FORMAT
    fingerprint: str
    images: int = Field(ge=1)
    features_file: FileName
    arrays_file: FileName
    arrays_sha256: str
    files: list[str] | None = None
    model: ModelUsed
    scan: ScanNotes
    index: SourceIndex
    sections: Sections
    """Automatic: before any review."""
    clock_origin_s: float | None = None
    clock_warnings: tuple[str, ...] = ()
    given: Given = Field(default_factory=Given)
    synthetic: bool = False
    options: dict[str, Any]
    """What a rerun compares: a study made with the same is skipped."""
    versions: dict[str, str]


class Source(Record):
    """Paths, which may hold a patient's name. Nothing that is meant to be shared copies them."""

    format_version: int = STUDY_FORMAT
    exam: str
    model: str | None = None
    """None for the bundled model."""
    stamp: str = ""
    """Changes when the exam's files are touched."""
    row: dict[str, Any] = Field(default_factory=dict)
    """The spreadsheet's row, which a rerun without the spreadsheet keeps."""


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST_FILE).is_file():
        raise StudyError(f"{folder} is not a study: it has no {MANIFEST_FILE}. Run 'villus analyze' first.")
    remedy = "Analyse its exam again; the reader's edits are kept."
    return read_record(folder / MANIFEST_FILE, Manifest, newest=STUDY_FORMAT, error=StudyError, remedy=remedy)


def read_source(folder: Path) -> Source | None:
    """None once the user has deleted the file, to share a study without its paths."""
    if not (folder / SOURCE_FILE).is_file():
        return None
    remedy = "Delete that file, and point the study to its exam again."
    return read_record(folder / SOURCE_FILE, Source, newest=STUDY_FORMAT, error=StudyError, remedy=remedy)


def write_source(folder: Path, source: Source) -> None:
    write_text(folder / SOURCE_FILE, json.dumps(source.model_dump(), indent=1))
