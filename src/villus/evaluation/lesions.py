"""Lesions found against false episodes (FROC): each patient's frames are read in order, as one exam."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from villus.evaluation.metrics import Estimate, estimate, resample_patients
from villus.imaging import natural_key
from villus.labels import Labels, LabelTable
from villus.measures import Flagged
from villus.records import Record

FALSE_PER_1000 = 1.8
"""About 100 false episodes in a whole exam, which is what a reader will go through."""
_SAME_LESION = 50  # Frames. A lesion slips in and out of view.
_MOST_POINTS = 200


class LesionFigures(Record):
    """A lesion is met by an episode, of any class, that includes one of its frames."""

    lesions: int
    patients: int
    """Those who have a lesion."""
    met: int
    """Anywhere in the list of episodes."""
    met_early: int
    """Before the list reaches `FALSE_PER_1000`."""
    share_met: Estimate | None
    share_met_early: Estimate | None
    curve: list[tuple[float, int]]
    """Going down the list: (false episodes for each 1,000 frames with no finding, lesions met)."""

    def __str__(self) -> str:
        return (
            f"{self.met_early} of {self.lesions} lesions met within {FALSE_PER_1000} false episodes for each "
            f"1,000 frames, and {self.met} anywhere in the list"
        )


@dataclass(frozen=True)
class Outcome:
    """How one patient's episodes fared. The arrays hold episodes' strengths."""

    lesions: NDArray[np.float64]
    """For each lesion, the strongest episode that meets it; -inf if none does."""
    false: NDArray[np.float64]
    clean_frames: int
    true: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """The episodes that include a frame with a finding."""


def in_order(table: LabelTable, rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """One patient's rows in order, and their frame numbers: from the `frame` column, else from the files' names."""
    names = [PurePath(path).stem for path in table.paths[rows]]
    numbers = list(table.columns["frame"][rows]) if "frame" in table.columns else [""]
    if not all(number.isdecimal() for number in numbers):
        numbers = [(re.findall(r"\d{1,15}", name) or [""])[-1] for name in names]
    if all(numbers) and len(set(numbers)) == len(rows):
        frames = np.array([int(number) for number in numbers])
        return rows[frames.argsort()], np.sort(frames)
    return np.array(sorted(rows, key=lambda row: natural_key(str(table.paths[row])))), np.arange(len(rows))


def judge(episodes: Sequence[Flagged], labels: Labels, frames: NDArray[np.int64]) -> Outcome:
    """Compare a patient's episodes with the labels of the same images."""
    strongest, clean, false, true = np.full(len(frames), -np.inf), labels.clean, [], []
    for episode in episodes:
        span = slice(episode.start, episode.stop)
        strongest[span] = np.maximum(strongest[span], episode.strength)
        if clean[span].all():
            false.append(episode.strength)
        elif (labels.values[span] == 1).any():
            true.append(episode.strength)
    lesions = []
    for values in labels.values.T:
        shown = np.flatnonzero(values == 1)
        for lesion in np.split(shown, np.flatnonzero(np.diff(frames[shown]) > _SAME_LESION) + 1):
            if len(lesion):
                lesions.append(strongest[lesion].max())
    return Outcome(np.array(lesions), np.array(false), int(clean.sum()), np.array(true))


def lesion_figures(outcomes: Sequence[Outcome]) -> LesionFigures | None:
    """All patients' episodes form one list, strongest first. None without both lesions and clean frames."""
    lesions, false = (
        np.concatenate([getattr(one, name) for one in outcomes]) for name in ("lesions", "false")
    )
    clean = np.array([one.clean_frames for one in outcomes])
    if not (len(lesions) and clean.any()):
        return None
    patients, order = np.arange(len(outcomes)), np.argsort(-false)
    of_lesion = patients.repeat([len(one.lesions) for one in outcomes])
    of_false = patients.repeat([len(one.false) for one in outcomes])[order]
    false = np.r_[false[order], -np.inf]

    def tally(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        allowed = np.searchsorted(
            weights[of_false].cumsum(), FALSE_PER_1000 * (weights @ clean) / 1000, "right"
        )
        counts = weights[of_lesion]
        return np.array([counts.sum(), counts @ (lesions > -np.inf), counts @ (lesions > false[allowed])])

    total, met, early = np.array([tally(weights) for weights in resample_patients(len(outcomes))]).T
    total[total == 0] = np.nan
    passed = np.unique(np.geomspace(1, len(false), _MOST_POINTS).round().astype(int)) - 1
    return LesionFigures(
        lesions=len(lesions),
        patients=len(set(of_lesion)),
        met=int(met[0]),
        met_early=int(early[0]),
        share_met=estimate(met / total),
        share_met_early=estimate(early / total),
        curve=[(round(1000 * one / clean.sum(), 3), int((lesions > false[one]).sum())) for one in passed],
    )
