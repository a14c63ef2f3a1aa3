"""Measure a model's landmarks on left-out exams, for the model to keep."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from villus import __version__
from villus.evaluation.landmarks_figures import Comparison, compare
from villus.evaluation.landmarks_truth import TrueLandmarks, confirmed_truth
from villus.labels import patient_key
from villus.models import Floats, Head, Model, Task, load_model, save_model
from villus.models.model import check_file
from villus.models.record import HEADS_FILE, LandmarkAccuracy, LandmarkMeasurement
from villus.pipeline.scoring import sections_with_looks
from villus.sections.confidence import reach_of
from villus.studies import Study
from villus.studies.layers import digest
from villus.vocabulary import LANDMARKS

_LENGTH_FACTOR = 5
"""A measurement holds for exams within this factor of its median length: key frames say nothing of whole exams."""


@dataclass(frozen=True)
class _Trial:
    basis: str
    images: int
    marks: list[Comparison]


def was_trained_on(model: Model, study: Study) -> bool:
    """By the study's id or its folder's name, which is how teaching names an exam."""
    known = {*map(patient_key, (*model.record.patients, *model.record.tuned_on))}
    return bool(known & {patient_key(study.name), patient_key(study.folder.name)})


def measure_left_out(
    base: Model,
    task: Task,
    head: Head,
    exams: Iterable[tuple[Study, Floats]],
    *,
    truth: Mapping[str, TrueLandmarks] | None = None,
) -> LandmarkMeasurement | None:
    """The measurement for a model that is `base` with this organ task and head. None if no exam counts.

    Each study comes with its (images, classes) organ probabilities from a head that was fitted without it.
    `truth` is by study name, and defaults to the landmarks that readers confirmed or removed. An exam counts
    once, and not at all if it is cut short or `base` was trained on it.
    """
    record = base.record.model_copy(update={"tasks": base.tasks | {"organ": task}, "landmarks": None})
    model = replace(base, record=record, heads=base.heads | {"organ": head})
    trials: dict[str, _Trial] = {}
    for study, organ in exams:
        known = confirmed_truth(study) if truth is None else truth.get(study.name)
        if not known or study.fingerprint in trials or study.notes.cut_short or was_trained_on(base, study):
            continue
        sections = sections_with_looks(study.folder, study.computed, model, organ)
        marks = compare(sections, known.images(study.frames), study.clock.time_s)
        trials[study.fingerprint] = _Trial(sections.basis, sections.images, marks)
    return _measurement(list(trials.values())) if trials else None


def _measurement(trials: Sequence[_Trial]) -> LandmarkMeasurement:
    """Of the exams that are of the commonest kind, in how they were analysed and in length."""
    basis = Counter(trial.basis for trial in trials).most_common(1)[0][0]
    trials = [trial for trial in trials if trial.basis == basis]
    usual = int(np.quantile([trial.images for trial in trials], 0.5, method="higher"))
    shortest, longest = usual // _LENGTH_FACTOR, usual * _LENGTH_FACTOR
    marks = [mark for trial in trials if shortest <= trial.images <= longest for mark in trial.marks]
    landmarks = {}
    for name in LANDMARKS:
        judged = [mark for mark in marks if mark.name == name]
        clear = [mark for mark in judged if mark.found and mark.found.clear]
        if judged:
            landmarks[name] = LandmarkAccuracy(
                exams=len(clear),
                right=sum(mark.right for mark in clear),
                reach=reach_of([mark.error for mark in clear]),
            )
    return LandmarkMeasurement(basis=basis, images=(shortest, longest), landmarks=landmarks)


def save_measured(model: Model, measured: LandmarkMeasurement, out: Path) -> Model:
    """A copy of the model that keeps the measurement, in a folder of `out` that is its own."""
    mark = digest(model.hash, measured)[:6]
    folder, name = out / f"model-{mark}", f"{model.record.name.split('-measured-')[0]}-measured-{mark}"
    if folder.exists():
        return load_model(folder)
    made_by = model.record.made_by | {"measured_with": __version__}
    record = model.record.model_copy(update={"name": name, "landmarks": measured, "made_by": made_by})
    files = {
        file: check_file(model.folder, model.record, file)
        for file in model.record.hashes
        if file != HEADS_FILE and (model.folder / file).is_file()  # Training's weights may be left out.
    }
    return save_model(folder, record, model.heads, files, model.familiarity, model.look_heads)
