"""The one pass over an exam: decode, scale and embed every image, streaming features to disk."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from villus.cores import drawing_map
from villus.errors import ExamError
from villus.exams import Capture, Exam, ScanNotes, SourceIndex
from villus.files import replacing
from villus.imaging import Pixels
from villus.measures import Appearance, miniatures
from villus.models import Model
from villus.pipeline.highlights import Highlights
from villus.studies import Study

_BATCH = 16
_BATCH_PIXELS = 2**25  # A batch holds whole frames until it is scaled.
_BLOCK = 4096
_SUSPECT = -4  # In log-odds. Of real patients, the strangest has a median of -5 and the usual one -12.
_FROM_PIXELS = ("frame", "lost", "colour", "change", "drift", "capture_time_s")

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Scanned:
    """All that needs the exam's pixels. Another head, clock or spreadsheet starts from here."""

    features_file: Path
    arrays: Arrays
    notes: ScanNotes
    index: SourceIndex
    files: list[str] | None
    highlights: dict[int, Pixels] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study) -> "Scanned":
        manifest = study.manifest
        arrays = {name: study.arrays[name] for name in _FROM_PIXELS if name in study.arrays}
        return cls(study.features_file, arrays, manifest.scan, manifest.index, manifest.files)


def scan(
    exam: Exam, model: Model, path: Path, *, threads: int, tell: Callable[[int, int | None], None]
) -> Scanned:
    """Each thread in turn decodes a batch, and then scales and scores it while the next decodes."""
    highlights = Highlights(model)
    black = np.zeros((model.side, model.side, 3), np.uint8)
    size = min(max(_BATCH, model.trunk.batch), max(1, _BATCH_PIXELS // math.prod(exam.size)))

    def embed(
        batch: list[Capture],
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.float16], Pixels]:
        views = np.stack([black if (view := one.view) is None else view for one in batch])
        lost = np.array([one.picture is None for one in batch])
        features = model.embed(views)
        features[lost] = np.nan
        highlights.offer(batch, features)
        return np.array([one.frame for one in batch], np.int64), lost, features, miniatures(views)

    def batches(captures: Iterator[Capture]) -> Iterator[list[Capture]]:
        while batch := list(islice(captures, size)):
            yield batch

    expected = exam.expected_images
    # One decoder keeps pace with one network on a small H.264 video, but not on stills, repeats or a GPU.
    heavy = exam.path.is_dir() or exam.source_frames > 1.5 * (expected or 0) or model.device == "cuda"
    decoders = threads if heavy else max(1, threads // 2)
    appearance, frames, losses, done = Appearance(), [], [], 0
    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        closing(exam.scan(model.side, threads=decoders)) as captures,  # type: ignore[type-var]
        closing(drawing_map(embed, batches(captures), threads=threads)) as results,
    ):
        for numbers, lost, features, small in results:
            file.write(features.astype("<f2").tobytes())
            appearance.add(small)
            frames.append(numbers)
            losses.append(lost)
            done += len(lost)
            tell(done, expected and max(expected, done + 1))
        if all(lost.all() for lost in losses):
            raise ExamError(f"No image of {exam.path} can be read. Export the exam again.")
    arrays: Arrays = {"frame": np.concatenate(frames), "lost": np.concatenate(losses), **appearance.arrays()}
    if exam.capture_times is not None:
        arrays["capture_time_s"] = exam.capture_times
    return Scanned(path, arrays, exam.notes, exam.index, exam.files, highlights.views())


def apply_heads(model: Model, features_file: Path, *, has_outline: bool) -> Arrays:
    """Each task's probabilities and the unfamiliar images, from stored features."""
    blocks: list[Arrays] = []
    strangeness = []
    with features_file.open("rb") as file:
        while block := file.read(_BLOCK * 2 * model.record.features):
            features = np.frombuffer(block, "<f2").reshape(-1, model.record.features).astype(np.float32)
            scores = {f"scores.{task}": values for task, values in model.score(features).items()}
            blocks.append(scores | {"unfamiliar": model.unfamiliar(features)})
            if model.familiarity and not has_outline:
                strangeness.append(model.familiarity.strangeness(features))
    arrays = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    # Warm, smooth scenes such as fur or food nearly pass for mucosa. With no lens outline, nearly is not enough.
    if strangeness and (suspect := np.concatenate(strangeness) > _SUSPECT).mean() > 0.5:
        arrays["unfamiliar"] |= suspect
    return arrays
