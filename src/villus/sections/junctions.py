"""Weigh the ordered fit's junctions against the wrong runs that the same exam shows elsewhere.

Errors come in runs, so a count of images proves little. The measure throughout is an organ's lead: the votes
that it has gained on another since it last stood level (Page's cumulative sum).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.sections.result import run_starts
from villus.sections.settings import Settings

Array = NDArray[np.float64]
Organs = NDArray[np.int8]


@dataclass(frozen=True)
class Junction:
    """The first entry into an organ, and the earliest and latest place that fit nearly as well."""

    organ: int
    place: int
    earliest: int
    latest: int
    crossed_again: bool


def lead(votes: Array) -> Array:
    """Before the first image and after each."""
    total = np.cumsum(np.r_[0.0, votes])
    return total - np.minimum.accumulate(total)


def without_weak_ends(fit: Organs, gains: Array, settings: Settings) -> Organs:
    """A first or last section that a usual wrong run could have made is joined to its neighbour."""
    fit = fit.copy()
    for way, runs in ((1, settings.first_runs), (-1, settings.last_runs)):
        organ, gain = fit[::way], gains[::way]
        for stop in run_starts(organ)[1:]:
            end, neighbour = organ[0], organ[stop]
            elsewhere = gain[stop:, end] - gain[np.arange(stop, len(organ)), organ[stop:]]
            usual = np.quantile(lead(elsewhere), settings.usual_run)
            if (gain[:stop, end] - gain[:stop, neighbour]).sum() > runs * (usual + settings.section_votes):
                break
            organ[:stop] = neighbour
    return fit


def find_junctions(
    fit: Organs, gains: Array, settings: Settings, *, biased: bool
) -> tuple[Organs, list[Junction]]:
    """Each image's organ, with any long visits and returns, and the first entries.

    A `biased` classifier's wrong runs outlast any visit, so none is looked for.
    """
    organ, junctions = fit.copy(), []
    least = min(settings.return_votes, settings.return_share * len(fit))
    edges = [*run_starts(fit).tolist(), len(fit)]
    for start, place, stop in zip(edges, edges[1:], edges[2:], strict=False):
        left, entered = int(fit[start]), int(fit[place])
        onward = gains[:, entered] - gains[:, left]
        usual = np.quantile(np.r_[lead(onward[start:place]), lead(-onward[place:stop])], settings.usual_run)
        misfit = np.cumsum(np.r_[0.0, onward[start : stop - 1]])
        near = start + np.flatnonzero(misfit <= misfit[place - start] + usual)
        visits, returns = [], []
        if (left, entered) in ((1, 2), (2, 3)) and not biased:
            visits = _long_runs(onward, start + 1, place, least)
            returns = _long_runs(-onward, place + 1, stop, least)
        for run in visits:
            organ[run] = entered
        for run in returns:
            organ[run] = left
        first = visits[0].start if visits else place
        junctions.append(Junction(entered, first, min(first, near[0]), near[-1], bool(visits or returns)))
    return organ, junctions


def _long_runs(votes: Array, start: int, stop: int, least: float) -> list[slice]:
    """In order, the runs between `start` and `stop` that gain more than `least`."""
    ahead = lead(votes[start:stop])
    peak = int(ahead.argmax())
    if ahead[peak] <= least:
        return []
    run = slice(start + int(np.flatnonzero(ahead[:peak] == 0)[-1]), start + peak)
    return [*_long_runs(votes, start, run.start, least), run, *_long_runs(votes, run.stop, stop, least)]
