"""The masked pictures that a report shows, kept so that it can be rebuilt when the exam is out of reach."""

from collections.abc import Iterable
from contextlib import suppress

from villus.errors import ExamError
from villus.files import replacing
from villus.imaging import encode_jpeg
from villus.studies.study import Study

PICTURES_FOLDER = "pictures"
_SIDE = 288


def pictures(study: Study, frames: Iterable[int]) -> dict[int, bytes]:
    """JPEGs of those of the frames that can be had."""
    folder, exam_id = study.folder / PICTURES_FOLDER, study.manifest.fingerprint[:12]
    paths = {frame: folder / f"{exam_id}-{frame}.jpg" for frame in sorted(set(frames))}
    if missing := [frame for frame, path in paths.items() if not path.exists()]:
        with suppress(ExamError), study.open_exam() as exam:
            for frame in missing:
                with suppress(ExamError), replacing(paths[frame]) as scratch:
                    scratch.write_bytes(encode_jpeg(exam.field.view(exam.read(frame), _SIDE), quality=85))
    return {frame: path.read_bytes() for frame, path in paths.items() if path.exists()}
