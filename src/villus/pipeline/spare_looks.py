"""Second looks outside an analysis: at labelled frames, and at those that a taught model suspects."""

from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError

from villus.cores import usable_cores
from villus.errors import ExamError, StudyError
from villus.files import replacing
from villus.models import Model
from villus.pipeline.second_look import Looker, no_looks, unseen_by, with_looks
from villus.progress import Progress
from villus.studies import Study
from villus.studies.layers import SecondLooks

SPARE_FILE = ".looks.safetensors"
"""A cache in the study, so that teaching again, applying and going back need no look twice."""
_MOST_SPARE = 4000  # 20 MB.


def looks_covering(
    study: Study, model: Model, images: NDArray[np.int64], progress: Progress, *, described: bool
) -> SecondLooks:
    """Every look that this model's network has had at the exam, and at these images too if the exam is in reach.

    With `described`, a look that kept no features is taken again.
    """
    known, spare = no_looks(study.given, study.scan, model), _spare(study)
    for stage in (study.computed.second, spare):
        if stage and stage.basis == known.basis:
            known = with_looks(known, stage.image, [stage.looks])
    missing = unseen_by(known, images, model, described=described)
    if len(missing):
        with (
            suppress(ExamError, StudyError),
            study.open_exam() as exam,
        ):  # That checks that it is the same exam.
            looker = Looker(exam.path, {}, usable_cores(), partial(progress, f"{study.name}, second look"))
            looks = looker.look(model, known.network.side, study.scan, study.frames[missing].tolist())
            known = with_looks(known, missing, list(looks))
    if not spare or spare.basis != known.basis or len(known.image) > len(spare.image) or len(missing):
        _keep(study, known, images)
    return known


def _spare(study: Study) -> SecondLooks | None:
    with suppress(OSError, SafetensorError, KeyError, ValueError):
        return SecondLooks.from_bytes((study.folder / SPARE_FILE).read_bytes())
    return None


def _keep(study: Study, known: SecondLooks, latest: NDArray[np.int64]) -> None:
    if len(known.image) > _MOST_SPARE:
        rows = np.isin(known.image, latest)
        known = known.model_copy(update={**vars(known.looks.take(rows)), "image": known.image[rows]})
    with suppress(OSError), replacing(study.folder / SPARE_FILE) as scratch:  # The study may be read-only.
        scratch.write_bytes(known.to_bytes())
