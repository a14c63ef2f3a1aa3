"""Which frames each training step sees. A step depends on the seed and its number alone, so runs resume exactly."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from villus.cores import ordered_map
from villus.imaging import Pixels, load_view
from villus.labels import LabelTable
from villus.training.augment import augment, flip
from villus.training.lesions import Frame, Frames, Grafter, has_boxes

_KEPT_BYTES = 2**30  # Of decoded views.


def chances(table: LabelTable) -> NDArray[np.float64]:
    """How likely each row is to be drawn.

    Rare classes are drawn more, and a patient's long run of one class less, each by a square root:
    full balance would show a few frames over and over.
    """
    patient = np.unique(table.groups.astype(str), return_inverse=True)[1]
    weights = np.zeros(len(table))
    for labels in table.tasks.values():
        yes = labels.values == 1
        for shown in (*yes.T, labels.known & ~yes.any(axis=1)):
            if shown.any():
                run = np.bincount(patient[shown])[patient[shown]] ** -0.5
                weight = np.minimum(run / run.mean(), 2) / np.sqrt(shown.sum())
                weights[shown] = np.maximum(weights[shown], weight)
    return weights / weights.sum()


def even_draws(chances: NDArray[np.float64], count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Rows in random order. The draws are evenly spaced, which gives each row its due, to within one."""
    return rng.permutation(chances.cumsum()[:-1].searchsorted((np.arange(count) + rng.random()) / count))


@dataclass(frozen=True)
class Batches:
    table: LabelTable
    chances: NDArray[np.float64]
    side: int
    size: int
    augment: str
    seed: int
    rank: int = 0
    processes: int = 1
    unchanged: float = 0.0
    """The share of each step's frames that are not augmented."""

    @property
    def per_epoch(self) -> int:
        return -(-len(self.table) // self.size)

    def between(
        self, start: int, stop: int, *, threads: int
    ) -> Iterator[tuple[NDArray[np.int64], list[Frame]]]:
        """The rows and frames of this process's share of each step, read ahead on threads."""
        return ordered_map(self._load, self._rows(start, stop), threads=threads)

    def _rows(self, start: int, stop: int) -> Iterator[tuple[int, NDArray[np.int64]]]:
        for epoch in range(start // self.per_epoch, -(-stop // self.per_epoch)):
            rng = np.random.default_rng([self.seed, epoch])
            rows = even_draws(self.chances, self.per_epoch * self.size, rng)
            for step, batch in enumerate(rows.reshape(-1, self.size), epoch * self.per_epoch):
                if start <= step < stop:
                    yield step, batch[self.rank :: self.processes]

    @cached_property
    def _frames(self) -> Frames:
        return Frames(self.table, 7 * self.side // 4)  # Room to zoom into, and little enough not to alias.

    @cached_property
    def _plain(self) -> Frames:
        return Frames(self.table, self.side)

    @cached_property
    def _view(self) -> Callable[[int], Pixels]:
        table, side = self.table, self.side
        return lru_cache(_KEPT_BYTES // (3 * side**2))(lambda row: load_view(table.file(row), side))

    @cached_property
    def _grafter(self) -> Grafter | None:
        return Grafter(self._frames) if has_boxes(self.table) else None

    def _load(self, job: tuple[int, NDArray[np.int64]]) -> tuple[NDArray[np.int64], list[Frame]]:
        step, rows = job
        rng = np.random.default_rng([self.seed, step, self.rank + 1])
        plain, changed = np.split(rows, [int(self.unchanged * len(rows))])
        return rows, [*map(self._plain.load, plain), *(self._frame(row, rng) for row in changed)]

    def _frame(self, row: int, rng: np.random.Generator) -> Frame:
        if self.augment != "capsule":
            view = self._view(row)
            return Frame(flip(view, rng) if self.augment == "flips" else view)
        frame = self._frames.load(row)
        return augment(self._grafter.offer(row, frame, rng) if self._grafter else frame, self.side, rng)


def plain_views(table: LabelTable, side: int, *, size: int = 32) -> Iterator[Pixels]:
    """The table's views in order and unchanged, a batch at a time."""

    def load(start: int) -> Pixels:
        return np.stack(
            [load_view(table.file(row), side) for row in range(start, min(start + size, len(table)))]
        )

    return ordered_map(load, range(0, len(table), size))
