"""Which folder each exam's study gets. Two exams never share one, and an exam finds its own again."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from villus.errors import ExamError, StudyError
from villus.exams import exam_name, fingerprint
from villus.studies import locked
from villus.studies.manifest import Source, read_manifest, read_source, write_source


def claim_folders(out: Path, study_ids: Mapping[Path, str | None]) -> dict[Path, Path]:
    """Give each exam a folder in `out`, and mark it as taken. The caller holds the cohort's lock."""
    folders = [folder for folder in sorted(out.iterdir()) if folder.is_dir() and folder.name[0] != "."]
    owners = {folder: _owner(folder) for folder in folders}
    by_exam = {exam: folder for folder, exam in owners.items() if exam}
    orphans = {
        folder: _fingerprint(folder) for folder, exam in owners.items() if not exam or not exam.exists()
    }
    own = {exam: by_exam.get(exam) or _adopt(exam, orphans) for exam in study_ids}
    taken = {
        path.name.casefold(): path for path in out.iterdir() if path.is_file() or any(path.glob("[!.]*"))
    }

    for exam, study_id in study_ids.items():
        holder = taken.get((study_id or "").casefold())
        if study_id and holder and holder != own[exam]:
            raise StudyError(
                f"{holder} already holds something other than the study of {exam.name}. "
                f"Give that exam another study id than '{study_id}', or move the folder away."
            )
    reserved = {
        *taken,
        "cohort.csv",
        "cohort.xlsx",
        *(name.casefold() for name in study_ids.values() if name),
    }
    claimed = {}
    for exam, study_id in study_ids.items():
        folder = own[exam]
        if folder and study_id and folder.name != study_id:
            with locked(folder):
                pass  # No run is at work in it. Windows cannot rename a folder while its lock is open.
            folder = folder.rename(out / study_id)
        if not folder:
            plain = os.fsencode(exam_name(exam)).decode(errors="replace").strip(". ") or "exam"
            names = (plain if number == 1 else f"{plain}-{number}" for number in count(1))
            folder = out / (study_id or next(name for name in names if name.casefold() not in reserved))
            reserved.add(folder.name.casefold())
            write_source(folder, Source(exam=str(exam)))
        claimed[exam] = folder
    return claimed


def _owner(folder: Path) -> Path | None:
    with suppress(StudyError, OSError):
        source = read_source(folder)
        return Path(source.exam) if source and source.exam else None
    return None


def _fingerprint(folder: Path) -> str | None:
    with suppress(StudyError, OSError):
        return read_manifest(folder).fingerprint
    return None


def _adopt(exam: Path, orphans: dict[Path, str | None]) -> Path | None:
    """The study of an exam that has since been moved or renamed."""
    with suppress(ExamError):
        identity = fingerprint(exam) if any(orphans.values()) else ""
        for folder in [folder for folder, theirs in orphans.items() if theirs == identity][:1]:
            del orphans[folder]
            return folder
    return None
