"""Guess from timestamps where each packet of a video is shown, so that a lost one leaves the right gap."""

import numpy as np
from numpy.typing import NDArray

REORDER = 16
"""No codec shows a frame further than this from its place in the file."""
NO_TIME = -(2**62)


def rank_packets(times: NDArray[np.int64], slack: NDArray[np.int64], hidden: list[int]) -> NDArray[np.int64]:
    """Rank packets by timestamp where that is credible, leaving room for those that damage wiped out.

    `slack` counts the bytes before each packet that belong to no packet.
    """
    ranks = np.full(len(times), -1)
    shown = np.delete(np.arange(len(times)), hidden)
    times, slack = times[shown], slack[shown]
    known = times != NO_TIME
    # MPEG files stamp only some packets. The others stay where they are in the file.
    order = np.arange(len(times))
    order[known] = np.flatnonzero(known)[np.argsort(times[known], kind="stable")]
    if np.abs(order - np.arange(len(order))).max() > REORDER:
        order = np.arange(len(times))
    ranks[shown[order]] = np.arange(len(order)) + np.cumsum(_missing(times[order], slack))
    return ranks


def _missing(times: NDArray[np.int64], slack: NDArray[np.int64]) -> NDArray[np.int64]:
    """The frames missing before each. A pause in a steady rate is a loss only if bytes were skipped."""
    missing = np.zeros(len(times), np.int64)
    places = np.flatnonzero(times != NO_TIME)
    if len(places) < 8:
        return missing
    spans, counts = np.diff(times[places]), np.diff(places)
    usual = np.median(spans / counts)
    steady = np.abs(spans - counts * usual) < 0.25 * usual
    if steady.mean() < 0.8:
        return missing
    extra = np.rint(spans / (spans[steady].sum() / counts[steady].sum())).astype(np.int64) - counts
    skipped = np.diff(slack, prepend=slack[0])
    overhead = 2 * np.quantile(np.abs(skipped), 0.95) + 256
    for damage in np.flatnonzero(skipped > overhead):
        low, high = np.searchsorted(places, [damage - REORDER, damage + REORDER])
        near = extra[low:high]
        if 0 < near.sum() <= skipped[damage]:
            # Timestamps around the damage may be misplaced; their sum is not.
            missing[places[1:][low:high]] = np.diff(
                np.minimum(np.cumsum(near.clip(0)), near.sum()), prepend=0
            )
            near[:] = 0
    return missing
