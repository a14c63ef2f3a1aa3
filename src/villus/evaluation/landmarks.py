"""A user's studies against their true landmarks: errors in images, and agreement of transit times."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from villus.errors import TableError
from villus.evaluation.landmarks_figures import Comparison, LandmarkFigures, compare, landmark_figures
from villus.evaluation.landmarks_truth import TrueLandmarks, read_truth
from villus.files import StrPath, write_text
from villus.records import Record
from villus.report.page import figure, render, words
from villus.sections import Sections, transits
from villus.sections.times import TRANSITS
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
    confidence: str | None


class LandmarkEvaluation(Record):
    format_version: int = 1
    exams: int
    landmarks: dict[str, LandmarkFigures]
    transits: dict[str, Agreement]
    details: tuple[ExamLandmark, ...]
    warnings: tuple[str, ...]


def evaluate_landmarks(
    automatic: Mapping[str, Automatic], truth: StrPath, out: StrPath | None = None
) -> LandmarkEvaluation:
    """Compare, and write `landmarks.json` and `landmarks.html` in `out`.

    `truth` has a row for each exam: `exam`, and landmarks in source frames from 0. An empty cell says
    that the exam lacks the landmark; a landmark without a column is not judged.
    """
    rows = read_truth(truth)
    names = {name.casefold(): name for name in automatic} | {name: name for name in automatic}
    named = {exam: row for row in rows if (exam := names.get(row.exam) or names.get(row.exam.casefold()))}
    if not named:
        raise TableError(
            f"{Path(truth).name} names none of the studies. It has {_some([row.exam for row in rows])}; "
            f"the studies are {_some(list(automatic))}. Use the studies' names."
        )
    comparisons = {exam: _compare(automatic[exam], row) for exam, row in named.items()}
    judged = [one for marks in comparisons.values() for one in marks]
    warnings = []
    if untrue := [exam for exam in automatic if exam not in named]:
        warnings.append(f"Left out, for want of a row in {Path(truth).name}: {_some(untrue)}.")
    if unseen := [row.exam for row in rows if row not in named.values()]:
        warnings.append(f"Left out, for want of a study: {_some(unseen)}.")
    result = LandmarkEvaluation(
        exams=len(named),
        landmarks={
            name: landmark_figures([one for one in judged if one.name == name]) for name in rows[0].frames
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
                confidence=one.found.confidence if one.found else None,
            )
            for exam, marks in comparisons.items()
            for one in marks
        ),
        warnings=tuple(warnings),
    )
    if out is not None:
        plots = {name: figure(_plot(name, one)) for name, one in result.transits.items() if one.pairs}
        write_text(Path(out, "landmarks.json"), result.model_dump_json(indent=1) + "\n")
        write_text(
            Path(out, "landmarks.html"), render(__package__, "landmarks.html", result=result, plots=plots)
        )
    return result


def _compare(automatic: Automatic, row: TrueLandmarks) -> list[Comparison]:
    sections, frames, _ = automatic
    return compare(sections, row.images(frames))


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
