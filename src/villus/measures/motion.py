"""Contractions and rests."""

import numpy as np
from numpy.typing import NDArray

from villus.measures.appearance import LAG
from villus.measures.spans import Marks, runs
from villus.models import Floats

USUAL_FPS = 2
"""Turns seconds into images where there is no clock. No time is ever reported from it."""
_SURE = 0.5
_PHASE_S = 15  # The longest that closing, or reopening, may take.
_CLOSED_S = 60  # A lumen closed for longer is collapsed, not contracting.
_HIDDEN_IMAGES = 2
_STILL = 0.05  # Nine in ten images of a real resting capsule drift under 0.036, of key frames over 0.06.
_REST_S = 30


def find_contractions(
    open_lumen: Floats, wrinkles: Floats, hidden: Marks, time_s: NDArray[np.float64]
) -> NDArray[np.int64]:
    """The image at which each contraction is tightest: an open lumen closes into wrinkles, and reopens.

    A single image of wrinkles is flicker, and what happens behind bubbles is not counted.
    """
    is_open, closed = (_steady(chance > _SURE) & ~hidden for chance in (open_lumen, wrinkles))
    hidden_before, closed_places = np.r_[0, hidden.cumsum()], np.flatnonzero(closed)
    openings = runs(is_open)
    tightest = []
    for before, after in zip(openings[:-1, 1] - 1, openings[1:, 0], strict=True):
        inside = closed_places[slice(*np.searchsorted(closed_places, (before, after)))]
        if len(inside) and hidden_before[after] - hidden_before[before] <= _HIDDEN_IMAGES:
            closing, held, reopening = _lasts(np.array([before, inside[0], inside[-1], after]), time_s)
            if max(closing, reopening) <= _PHASE_S and held <= _CLOSED_S:
                tightest.append(inside[wrinkles[inside].argmax()])
    return np.array(tightest, np.int64)


def find_rests(drift: Floats, seen: Marks, time_s: NDArray[np.float64]) -> NDArray[np.int64]:
    """(start, stop) of each stretch of half a minute or more in which the view hardly changes."""
    like_earlier = (drift < _STILL) & seen
    still = runs(like_earlier | np.r_[like_earlier[LAG:], np.zeros(LAG, bool)][: len(seen)] & seen, gap=4)
    return still[_lasts(still - (0, 1), time_s)[:, 0] >= _REST_S]


def _steady(marks: Marks) -> Marks:
    """Without marks that stand alone."""
    return marks & (np.r_[False, marks[:-1]] | np.r_[marks[1:], False])


def _lasts(images: NDArray[np.int64], time_s: NDArray[np.float64]) -> NDArray[np.float64]:
    seconds = np.diff(time_s[images])
    return np.where(np.isnan(seconds), np.diff(images) / USUAL_FPS, seconds)
