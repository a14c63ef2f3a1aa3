"""Derive the files that users open from the analysis and the edits, whenever they are stale."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from villus import __version__
from villus.errors import StudyError, StudyInUseError
from villus.files import write_text
from villus.report.study import study_report
from villus.studies import Study, Summary, find_studies, locked, open_study, summarise
from villus.studies.cohort import Cohort
from villus.studies.columns import Column, cohort_columns
from villus.studies.edits import EDITS_FILE
from villus.studies.frames_table import write_frames
from villus.studies.manifest import MANIFEST_FILE, SOURCE_FILE

SUMMARY_FILE = "summary.json"
FRAMES_FILE = "frames.csv"
REPORT_FILE = "report.html"
COHORT_FILE = "cohort.csv"
_STATE_FILE = ".derived.json"  # What each derived file was made from.


def refresh(study: Study) -> list[str]:
    """Bring `frames.csv`, `report.html` and `summary.json` up to date. Returns a warning for each that must wait."""
    with locked(study.folder):
        stamps = _stamps(study.folder)
        study = study.reopen()

        @cache
        def summary() -> Summary:
            return summarise(study)

        writers: dict[str, Callable[[Path], None]] = {
            FRAMES_FILE: lambda path: write_frames(study, path),
            REPORT_FILE: lambda path: write_text(path, study_report(study, summary())),
            SUMMARY_FILE: lambda path: write_text(path, summary().model_dump_json(indent=1) + "\n"),
        }
        state = _state(study.folder)
        if state.get("row_stamp") != (stamp := stamps[SUMMARY_FILE]):
            row = list(cohort_columns(summary()))
            state |= {"row_stamp": stamp, "row": row, "carried": study.manifest.given.columns}
        return _rebuild(study.folder, writers, stamps, state)


def refresh_cohort(
    folder: Path, *, outcomes: Mapping[Path, tuple[str, str] | None] | None = None
) -> list[str]:
    """Bring `cohort.csv` and `cohort.xlsx` up to date, and any stale study on the way.

    `outcomes` gives each exam of a run its shareable name and reason if it failed, else None. Without
    them, a folder that never was a cohort is left alone: a study may have been copied anywhere.
    """
    if outcomes is None and not any((folder / name).exists() for name in (_STATE_FILE, COHORT_FILE)):
        return []
    with locked(folder, wait_s=-1):
        state = _state(folder)
        latest = {hashlib.sha256(bytes(exam)).hexdigest(): why for exam, why in (outcomes or {}).items()}
        failed = {exam: why for exam, why in (state.get("failed", {}) | latest).items() if why}
        rows, carried, damaged, warnings = [], [], {}, []
        for path in find_studies(folder):
            try:
                if not _is_fresh(path):
                    with suppress(StudyInUseError), locked(path, wait_s=0):  # Its holder refreshes it next.
                        warnings += refresh(open_study(path))
            except StudyError as error:
                damaged[path.name] = str(error).replace(str(path), path.name)
                warnings.append(str(error))
                continue
            if "row" in (known := _state(path)):
                rows.append([Column(*column) for column in known["row"]])
                carried.append(known["carried"])
        cohort = Cohort(rows, carried, damaged | dict(failed.values()))
        stamp = hashlib.sha256(ascii(cohort).encode()).hexdigest()
        writers = {COHORT_FILE: cohort.write_csv, "cohort.xlsx": cohort.write_xlsx}
        return (
            warnings
            + cohort.warnings
            + _rebuild(folder, writers, dict.fromkeys(writers, stamp), state | {"failed": failed})
        )


def _rebuild(
    folder: Path,
    writers: Mapping[str, Callable[[Path], None]],
    stamps: Mapping[str, str],
    state: dict[str, Any],
) -> list[str]:
    warnings = []
    for name, write in writers.items():
        if state.get(name) != stamps[name] or not (folder / name).exists():
            try:
                write(folder / name)
                state[name] = stamps[name]
            except PermissionError:
                warnings.append(
                    f"{folder / name} is out of date, because it is open in another program or read-only. "
                    "Nothing is lost: close it, and the next run or edit refreshes it."
                )
    if json.loads(text := json.dumps(state)) != _state(folder):
        write_text(folder / _STATE_FILE, text)
    return warnings


def _is_fresh(folder: Path) -> bool:
    state = _state(folder)
    return all(
        state.get(name) == stamp and (folder / name).exists() for name, stamp in _stamps(folder).items()
    )


def _stamps(folder: Path) -> dict[str, str]:
    """For each derived file, a hash of what it is made from."""

    def content(name: str) -> bytes:
        return (folder / name).read_bytes() if (folder / name).exists() else b""

    made = ascii((__version__, folder.name)).encode() + content(MANIFEST_FILE)
    log = content(EDITS_FILE)
    everything = hashlib.sha256(made + content(SOURCE_FILE) + log).hexdigest()
    # Labels and verdicts come many to the minute, and change nothing in the largest file.
    per_frame = [line for line in log.splitlines() if not re.search(rb'"kind":"(label|episode)"', line)]
    frames = hashlib.sha256(made + b"".join(per_frame)).hexdigest()
    return {FRAMES_FILE: frames, REPORT_FILE: everything, SUMMARY_FILE: everything}


def _state(folder: Path) -> dict[str, Any]:
    """Only a cache: without it, everything is stale."""
    try:
        return dict(json.loads((folder / _STATE_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
