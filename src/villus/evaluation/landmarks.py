"""A user's studies against their true landmarks: errors in images, and agreement of transit times."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from villus.errors import StudyError, TableError
from villus.evaluation.landmarks_figures import Comparison, LandmarkFigures, compare, landmark_figures
from villus.evaluation.landmarks_measuring import measure_left_out, save_measured, was_trained_on
from villus.evaluation.landmarks_truth import TrueLandmarks, confirmed_truth, read_truth
from villus.files import StrPath, write_text
from villus.models import Model
from villus.models.record import LandmarkMeasurement
from villus.records import Record
from villus.report.page import figure, render, words
from villus.sections import Sections, describe_measurement, transits
from villus.sections.times import TRANSITS
from villus.studies import Study
from villus.vocabulary import LANDMARKS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Automatic = tuple[Sections, NDArray[np.integer], NDArray[np.floating] | None]
"""An exam's sections from before any review, with each image's frame and time."""


class TransitPair(Record):
    exam: str
    true_minutes: float
    automatic_minutes: float
    provisional: bool


class Agreement(Record):
    """Bland and Altman's figures for automatic less true, over the exams in which both have the transit."""

    pairs: tuple[TransitPair, ...]
    unpaired: int
    """Exams with a true transit but no automatic one, or no clock. They are in no figure here."""
    bias_minutes: float | None
    deviation_minutes: float | None
    limits_minutes: tuple[float, float] | None
    """The bias, less and plus 1.96 deviations. It takes two exams."""


class ExamLandmark(Record):
    exam: str
    landmark: str
    true_frame: int | None
    frame: int | None
    error: int | None
    right: bool
    confidence: str | None


class LandmarkEvaluation(Record):
    format_version: int = 1
    exams: int
    landmarks: dict[str, LandmarkFigures]
    transits: dict[str, Agreement]
    details: tuple[ExamLandmark, ...]
    warnings: tuple[str, ...] = ()
    measurement: tuple[str, ...] = ()
    """For each landmark, whether the model has earned `high`, or what that still takes."""
    model: str | None = None
    """The folder, inside `out`, of a copy of the model that keeps the measurement."""


def evaluate_studies(studies: Sequence[Study], truth: StrPath | None, out: StrPath) -> LandmarkEvaluation:
    """Write `landmarks.json` and `landmarks.html` in `out`, and a copy of the model that keeps its measurement.

    `truth` has a row for each exam: `exam`, and landmarks in source frames from 0. An empty cell says that the
    exam lacks the landmark; a landmark without a column is not judged. Without a table, the truth is what
    readers confirmed or removed.
    """
    named, warnings = _confirmed(studies) if truth is None else _named([one.name for one in studies], truth)
    judged = [study for study in studies if study.name in named]
    automatic = {one.name: (one.computed.sections, one.frames, one.clock.time_s) for one in judged}
    result = _figures(automatic, named)
    model, measured, notes = _measure(judged, named)
    result = result.model_copy(update={"warnings": (*warnings, *notes)})
    if model and measured:
        kept = save_measured(model, measured, Path(out)).folder.name
        result = result.model_copy(
            update={"measurement": tuple(describe_measurement(measured)), "model": kept}
        )
    _write(result, out)
    return result


def evaluate_landmarks(
    automatic: Mapping[str, Automatic], truth: StrPath, out: StrPath | None = None
) -> LandmarkEvaluation:
    """The same figures for sections from anywhere, by exam name. No model is measured."""
    named, warnings = _named(list(automatic), truth)
    result = _figures(automatic, named).model_copy(update={"warnings": tuple(warnings)})
    if out is not None:
        _write(result, out)
    return result


def _write(result: LandmarkEvaluation, out: StrPath) -> None:
    plots = {name: figure(_plot(name, one)) for name, one in result.transits.items() if one.pairs}
    write_text(Path(out, "landmarks.json"), result.model_dump_json(indent=1) + "\n")
    write_text(Path(out, "landmarks.html"), render(__package__, "landmarks.html", result=result, plots=plots))


def _confirmed(studies: Sequence[Study]) -> tuple[dict[str, TrueLandmarks], list[str]]:
    """Each study's truth, and a warning of those that have none."""
    named = {study.name: row for study in studies if (row := confirmed_truth(study))}
    if not named:
        raise StudyError(
            "None of these studies has a confirmed landmark. Confirm some in 'villus view', "
            "or give a table of true landmarks."
        )
    warnings = []
    if unread := [study.name for study in studies if study.name not in named]:
        warnings.append(f"Left out, for want of a confirmed landmark: {_some(unread)}.")
    return named, warnings


def _named(exams: Sequence[str], truth: StrPath) -> tuple[dict[str, TrueLandmarks], list[str]]:
    """Each study's row of the table, and warnings of what has no partner."""
    rows = read_truth(truth)
    names = {name.casefold(): name for name in exams} | {name: name for name in exams}
    named = {exam: row for row in rows if (exam := names.get(row.exam) or names.get(row.exam.casefold()))}
    if not named:
        raise TableError(
            f"{Path(truth).name} names none of the studies. It has {_some([row.exam for row in rows])}; "
            f"the studies are {_some(exams)}. Use the studies' names."
        )
    warnings = []
    if untrue := [exam for exam in exams if exam not in named]:
        warnings.append(f"Left out, for want of a row in {Path(truth).name}: {_some(untrue)}.")
    if unseen := [row.exam for row in rows if row not in named.values()]:
        warnings.append(f"Left out, for want of a study: {_some(unseen)}.")
    return named, warnings


def _measure(
    studies: Sequence[Study], truth: Mapping[str, TrueLandmarks]
) -> tuple[Model | None, LandmarkMeasurement | None, list[str]]:
    """The model that scored most of the studies, its measurement, and warnings of what that leaves out."""
    usual = Counter(study.model_used.hash for study in studies).most_common(1)[0][0]
    try:
        model = next(study for study in studies if study.model_used.hash == usual).model()
    except StudyError as error:
        return None, None, [f"No model could be measured. {error}"]
    if "organ" not in model.tasks:
        return None, None, []
    own = [study for study in studies if study.model_used.hash == usual]
    left_out = {
        "another model scored them": [study for study in studies if study not in own],
        "they are cut short": [study for study in own if study.notes.cut_short],
        "the model learnt from them, so their figures are too good": [
            study for study in own if was_trained_on(model, study)
        ],
    }
    warnings = [
        f"These exams do not count towards high, because {why}: {_some([study.name for study in some])}."
        for why, some in left_out.items()
        if some
    ]
    exams = ((study, study.scores["organ"]) for study in own)
    measured = measure_left_out(model, model.tasks["organ"], model.heads["organ"], exams, truth=truth)
    return model, measured, warnings


def _figures(automatic: Mapping[str, Automatic], named: Mapping[str, TrueLandmarks]) -> LandmarkEvaluation:
    comparisons = {exam: _compare(automatic[exam], row) for exam, row in named.items()}
    judged = [one for marks in comparisons.values() for one in marks]
    return LandmarkEvaluation(
        exams=len(named),
        landmarks={
            name: landmark_figures(own)
            for name in LANDMARKS
            if (own := [one for one in judged if one.name == name])
        },
        transits={
            name: _agreement(place, name, automatic, comparisons) for place, name in enumerate(TRANSITS)
        },
        details=tuple(
            ExamLandmark(
                exam=exam,
                landmark=one.name,
                true_frame=named[exam].frames[one.name],
                frame=int(automatic[exam][1][one.found.image]) if one.found else None,
                error=one.error,
                right=one.right,
                confidence=one.found.confidence if one.found else None,
            )
            for exam, marks in comparisons.items()
            for one in marks
        ),
    )


def _compare(automatic: Automatic, row: TrueLandmarks) -> list[Comparison]:
    sections, frames, time_s = automatic
    return compare(sections, row.images(frames), time_s)


def _agreement(
    place: int, name: str, automatic: Mapping[str, Automatic], comparisons: Mapping[str, list[Comparison]]
) -> Agreement:
    pairs, unpaired = [], 0
    for exam, marks in comparisons.items():
        sections, _, time_s = automatic[exam]
        ends = [
            one.truth for one in marks if one.name in LANDMARKS[place : place + 2] and one.truth is not None
        ]
        if len(ends) < 2:
            continue
        true = np.nan if time_s is None else float(time_s[ends[1]] - time_s[ends[0]]) / 60
        transit = transits(sections, time_s)[name]
        if transit is None or transit.minutes is None or np.isnan(true):
            unpaired += 1
        else:
            pairs.append(
                TransitPair(
                    exam=exam,
                    true_minutes=round(true, 3),
                    automatic_minutes=transit.minutes,
                    provisional=transit.provisional,
                )
            )
    differences = [pair.automatic_minutes - pair.true_minutes for pair in pairs]
    bias = float(np.mean(differences)) if pairs else None
    deviation = float(np.std(differences, ddof=1)) if len(pairs) > 1 else None
    limits = None if bias is None or deviation is None else (bias - 1.96 * deviation, bias + 1.96 * deviation)
    return Agreement(
        pairs=tuple(pairs),
        unpaired=unpaired,
        bias_minutes=bias,
        deviation_minutes=deviation,
        limits_minutes=limits,
    )


def _plot(name: str, agreement: Agreement) -> "Figure":
    from matplotlib.figure import Figure

    plot = Figure(figsize=(5.2, 3.4))
    axes = plot.subplots()
    for provisional, label, fill in ((False, "Both landmarks high", "C0"), (True, "Provisional", "none")):
        minutes = [
            (one.true_minutes, one.automatic_minutes)
            for one in agreement.pairs
            if one.provisional == provisional
        ]
        true, found = np.reshape(minutes, (-1, 2)).T
        axes.scatter((true + found) / 2, found - true, facecolors=fill, edgecolors="C0", label=label)
    axes.axhline(agreement.bias_minutes or 0, color="0.2", linewidth=1, label="Bias")
    for limit in agreement.limits_minutes or ():
        axes.axhline(limit, color="0.5", linewidth=1, linestyle="--")
    axes.set(
        xlabel="Mean of both (minutes)",
        ylabel="Automatic less true (minutes)",
        title=f"{words(name).capitalize()} transit",
    )
    axes.legend(fontsize=8)
    return plot


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "") or "none"
