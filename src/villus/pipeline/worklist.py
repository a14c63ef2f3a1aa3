"""Where the reading of each exam in a folder of studies stands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from villus.errors import VillusError, file_errors
from villus.files import StrPath
from villus.pipeline.refresh import read_summary
from villus.studies import Summary, find_studies
from villus.studies.failures import read_failures
from villus.studies.viewing import has_been_viewed


@dataclass(frozen=True)
class WorklistItem:
    """One exam. Its `status` says nothing of what the model found."""

    name: str
    status: Literal["not_started", "in_progress", "signed", "failed"]
    folder: Path | None = None
    """None if the exam has no study."""
    summary: Summary | None = None
    reason: str | None = None
    """Why it failed."""


@file_errors()
def worklist(folder: StrPath) -> list[WorklistItem]:
    """Every study in the folder as it is now, and then each exam whose analysis failed."""
    folder = Path(folder).resolve()
    items = [_item(study) for study in find_studies(folder)]
    return items + [
        WorklistItem(one.name, "failed", reason=one.shareable_reason(folder)) for one in read_failures(folder)
    ]


def _item(folder: Path) -> WorklistItem:
    try:
        with file_errors():
            summary = read_summary(folder)
            is_started = summary.report.begun or has_been_viewed(folder)
    except VillusError as error:
        return WorklistItem(folder.name, "failed", folder, reason=str(error))
    if summary.report.status == "signed":
        return WorklistItem(summary.study, "signed", folder, summary)
    return WorklistItem(summary.study, "in_progress" if is_started else "not_started", folder, summary)
