"""Landmarks in source frames and seconds, and the transit times between them."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from villus.records import Record
from villus.sections.result import Confidence, Sections
from villus.vocabulary import LANDMARKS, ORGANS

TRANSITS = {"gastric": "stomach", "small_bowel": "small_bowel"}
"""The organ that each transit time measures."""


class LandmarkReport(Record):
    """A landmark as `summary.json` gives it, in source frames. Both ends of the interval are included."""

    frame: int
    time_s: float | None
    interval: tuple[int, int]
    confidence: Confidence
    rough: bool
    """The interval is the decoder's own, and was not measured."""
    clear: bool
    """Nothing in this exam casts doubt on the landmark."""


class Transit(Record):
    """From the first entry into an organ to the first entry into the next.

    `at_least`: the exam starts or ends inside the organ, so only the `at_least_` fields are filled.
    `no_clock`: both ends are there, and only images can be counted.
    """

    status: Literal["complete", "provisional", "at_least", "no_clock"]
    provisional: bool
    """It rests on a `low` landmark, a doubtful absence, or the model's word that the capsule never left the organ."""
    images: int | None = None
    minutes: float | None = None
    range_images: tuple[int, int] | None = None
    range_minutes: tuple[float, float] | None = None
    at_least_images: int | None = None
    at_least_minutes: float | None = None


def describe_landmarks(
    sections: Sections, frames: NDArray[np.integer], time_s: NDArray[np.floating] | None
) -> dict[str, LandmarkReport | None]:
    """`frames` and `time_s` give each image's place in the source and its time, NaN without a clock."""
    reports: dict[str, LandmarkReport | None] = dict.fromkeys(LANDMARKS)
    for name, landmark in sections.landmarks.items():
        if landmark:
            seconds = np.nan if time_s is None else float(time_s[landmark.image])
            reports[name] = LandmarkReport(
                frame=int(frames[landmark.image]),
                time_s=None if np.isnan(seconds) else round(seconds, 3),
                interval=(int(frames[landmark.interval[0]]), int(frames[landmark.interval[1]])),
                confidence=landmark.confidence,
                rough=landmark.rough,
                clear=landmark.clear,
            )
    return reports


def transits(sections: Sections, time_s: NDArray[np.floating] | None) -> dict[str, Transit | None]:
    """`None` for an organ that the exam does not show, or whose end it skips. Never report that as zero."""
    clock = np.full(sections.images, np.nan) if time_s is None else np.asarray(time_s, np.float64)
    return {name: _transit(sections, ORGANS.index(organ), clock) for name, organ in TRANSITS.items()}


def _transit(sections: Sections, organ: int, clock: NDArray[np.float64]) -> Transit | None:
    names = LANDMARKS[organ - 1 : organ + 1]
    entry, leaving = (sections.landmarks[name] for name in names)
    visited = [run.organ for run in sections.runs]
    if organ not in visited or (not entry and visited[0] != organ) or (not leaving and max(visited) != organ):
        return None
    low = any(end.confidence == "low" for end in (entry, leaving) if end)
    # No measurement covers the model's word that the capsule never left the organ.
    unconfirmed_end = not leaving and sections.absent[names[1]] != "removed"
    provisional = low or unconfirmed_end or names[0] in sections.doubtful
    start = entry.image if entry else 0
    stop = leaving.image if leaving else sections.images - 1
    if not (entry and leaving):
        timed = start + np.flatnonzero(np.isfinite(clock[start : stop + 1]))  # A clock may miss either end.
        minutes = _minutes(clock, timed[0], timed[-1]) if len(timed) else None
        return Transit(
            status="at_least", provisional=provisional, at_least_images=stop - start, at_least_minutes=minutes
        )
    minutes = _minutes(clock, start, stop)
    shortest = (min(entry.interval[1], leaving.interval[0]), leaving.interval[0])
    longest = (entry.interval[0], leaving.interval[1])
    least, most = _minutes(clock, *shortest), _minutes(clock, *longest)
    return Transit(
        status="no_clock" if minutes is None else "provisional" if provisional else "complete",
        provisional=provisional,
        images=stop - start,
        minutes=minutes,
        range_images=(shortest[1] - shortest[0], longest[1] - longest[0]),
        range_minutes=None if minutes is None or least is None or most is None else (least, most),
    )


def _minutes(clock: NDArray[np.float64], start: int, stop: int) -> float | None:
    seconds = float(clock[stop] - clock[start])
    return None if np.isnan(seconds) else round(seconds / 60, 3)
