"""A frame or a range as a file of its own, masked and checked as the report's pictures are."""

from pathlib import Path

import numpy as np
from PIL import Image

from villus.errors import StudyError, file_errors
from villus.files import StrPath, replacing
from villus.imaging.pictures import withheld
from villus.progress import Progress, silent
from villus.studies.pictures import safe_views
from villus.studies.store import exam_in_reach
from villus.studies.study import Study

LONGEST_CLIP = 3000
"""In images."""
CLIP_FPS = 5
_LARGEST_SIDE = 1024
_WHY_WITHHELD = "damaged, shows text, or may not be of the gut"
_WAY_OUT = "If it shows a lesion, make it a finding first."


@file_errors()
def save_frame(study: Study, frame: int, path: StrPath) -> None:
    """Write a frame's optical field as a PNG, with all around it masked."""
    _check(study, frame, frame, Path(path))
    [(_, view)] = safe_views(study, [frame], vouched=_vouched(study))
    if view is None:
        raise StudyError(f"Frame {frame:,} cannot be saved: it is {_WHY_WITHHELD}. {_WAY_OUT}")
    with replacing(Path(path)) as scratch:
        Image.fromarray(view).save(scratch, "PNG")


@file_errors()
def save_clip(study: Study, start: int, end: int, path: StrPath, *, progress: Progress = silent) -> int:
    """Write the images from frame `start` to `end` as a masked MP4, which plays five of them a second.

    An image that may not be shown keeps its place, as a grey disc. Returns how many those are.
    """
    import av

    _check(study, start, end, Path(path))
    frames = study.frames[study.image_at(start) : study.image_at(end) + 1].tolist()
    if len(frames) > LONGEST_CLIP:
        raise StudyError(
            f"A clip holds up to {LONGEST_CLIP:,} images, and this range has {len(frames):,}. Choose a shorter one."
        )
    field = study.index.field_at(start) or study.index.field
    side = min(max(field.width, field.height), _LARGEST_SIDE) // 2 * 2  # H.264 needs an even size.
    grey = 0
    with replacing(Path(path)) as scratch:
        with scratch.open("wb") as file, av.open(file, "w", format="mp4") as video:
            stream = video.add_stream(
                "libx264",
                CLIP_FPS,
                width=side,
                height=side,
                pix_fmt="yuv420p",
                options={"crf": "16", "preset": "fast"},
            )
            for done, (_, view) in enumerate(safe_views(study, frames, side, vouched=_vouched(study)), 1):
                grey += view is None
                pixels = np.ascontiguousarray(withheld(side) if view is None else view)
                video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
                progress("Saving the clip", done, len(frames))
            video.mux(stream.encode())
        if grey == len(frames):
            raise StudyError(f"The range cannot be saved: each of its images is {_WHY_WITHHELD}. {_WAY_OUT}")
    return grey


def _check(study: Study, start: int, end: int, path: Path) -> None:
    if (exam := exam_in_reach(study.folder)) and path.resolve().is_relative_to(exam.resolve()):
        raise StudyError(f"Saving as {path} would change the exam itself. Choose another place.")
    if not 0 <= start <= end < study.notes.source_frames:
        raise StudyError(f"Give frames in order, from 0 to {study.notes.source_frames - 1:,}.")


def _vouched(study: Study) -> set[int]:
    """The pictures of the reader's findings, as given and as the first frames of their images."""
    frames = {finding.frame for finding in study.reading.findings}
    return frames | {int(study.frames[study.image_at(frame)]) for frame in frames}
