"""Finding the exams of a folder of studies again, after they have moved."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath

from villus.errors import ExamError, StudyError, file_errors
from villus.exams import fingerprint
from villus.exams.finding import existing
from villus.files import StrPath
from villus.studies import store
from villus.studies.lock import locked


@dataclass(frozen=True)
class Pointed:
    """The folders of the studies whose exams were found, and of those whose exams are still out of reach."""

    found: list[Path]
    missing: list[Path]


@file_errors()
def point_all_to(studies: StrPath, place: StrPath) -> Pointed:
    """Find every moved exam of a folder of studies, given one of those exams or the folder that holds them.

    Each is looked for at `place`, and by the end of its old path in and above that. Only its own contents count.
    """
    place = existing(place).resolve()
    pointed, contents = Pointed([], []), cache(_fingerprint)
    for folder in store.find_studies(Path(studies).resolve()):
        with suppress(StudyError):  # A damaged study is reported wherever it is opened.
            wanted, source = store.read_identity(folder)[0], store.read_source(folder)
            if (known := store.exam_in_reach(folder)) and contents(known) == wanted:
                continue
            candidates = _candidates(place, source.exam if source else "")
            if exam := next((path for path in candidates if contents(path) == wanted), None):
                with locked(folder):
                    store.write_source(folder, exam)
            (pointed.found if exam else pointed.missing).append(folder)
    return pointed


def _candidates(place: Path, old: str) -> list[Path]:
    names = PureWindowsPath(old).parts[1:]  # This splits at either kind of slash.
    ends = [Path(*names[-count:]) for count in range(1, len(names) + 1)]
    return [place, *(root / end for root in (place, *place.parents) for end in ends)]


def _fingerprint(path: Path) -> str | None:
    with suppress(ExamError):
        return fingerprint(path)
    return None
