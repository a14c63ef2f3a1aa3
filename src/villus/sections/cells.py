"""Cut an exam into the cells that the chain steps over: fine where the votes change, coarse elsewhere."""

import numpy as np
from numpy.typing import NDArray

from villus.sections.chain import Cells, Posterior
from villus.sections.result import run_starts
from villus.sections.votes import Floats, Votes, sum_between

Edges = NDArray[np.intp]

_GRID = 60
_MOST_CHANGES = 400
_MOST_LOCAL = 100


class Cutter:
    def __init__(self, votes: Votes, change: Floats) -> None:
        """`change` is how much likelier than usual a junction is at each image."""
        self._votes, self._change = votes, change
        self._moved = np.r_[0, np.cumsum(votes.motion * change, dtype=np.float64)]
        self._exact = _changes(votes.shares.T)
        images, size = len(votes), 1
        changes = self._exact
        while len(changes) > _MOST_CHANGES:
            size *= 2
            changes = size * _changes(sum_between(votes.shares, np.r_[:images:size, images]))
        ends = np.r_[self._exact[:20], self._exact[-20:]]  # The entrance or the colon may be a few images.
        self._changes = np.union1d(changes, ends)
        self._grid = _spread(0, images, _GRID)

    def coarse(self) -> Cells:
        return self._cells(self._changes, self._grid)

    def fine(self, posterior: Posterior) -> Cells:
        """The coarse cells, cut further wherever `posterior` has room for a landmark."""
        edges, changes, grid = posterior.cells.edges, [self._changes], [self._grid]
        for entries in posterior.entries:
            for cell in np.argsort(-entries)[:4]:
                if entries[cell] > 0.02 * entries.sum() > 1e-6:
                    start, stop = edges[max(cell - 2, 0)], edges[min(cell + 2, len(edges) - 1)]
                    near = self._exact[slice(*np.searchsorted(self._exact, (start, stop)))]
                    changes.append(near[np.argsort(abs(near - edges[cell]))[:_MOST_LOCAL]])
                    grid.append(_spread(start, stop, _GRID // 2))
        return self._cells(np.concatenate(changes), np.concatenate(grid))

    def _cells(self, changes: Edges, grid: Edges) -> Cells:
        edges = np.union1d(changes, grid)
        moved = self._moved[edges]
        choices = np.where(
            np.isin(edges[1:-1], changes), self._change[edges[1:-1]], (moved[2:] - moved[:-2]) / 2
        )
        return Cells(edges, sum_between(self._votes.shares, edges), choices)


def _changes(votes: NDArray[np.floating]) -> Edges:
    """Where the leading organ changes, or voting stops or starts."""
    return run_starts(np.where(votes.any(axis=1), votes.argmax(axis=1), -1))[1:]


def _spread(start: int, stop: int, cells: int) -> Edges:
    return np.linspace(start, stop, cells + 1).round().astype(np.intp)
