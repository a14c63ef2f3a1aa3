"""What the second look's heads learn from: each frame as it is, and changed copies with grafted lesions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.labels import LabelTable
from villus.progress import Progress, silent
from villus.training.batches import Batches, chances
from villus.training.lesions import Frame
from villus.training.locating import as_shown
from villus.training.patches import Backbone, Described

_AT_ONCE = 8


@dataclass(frozen=True)
class Examples:
    """The table's rows come first, in order, and then the changed copies."""

    table: LabelTable
    views: list[Described]
    rows: NDArray[np.int64]
    """The row that each view was made from."""
    findings: NDArray[np.int8]
    """What each view shows, as `Labels.values`."""
    folds: NDArray[np.int64]
    """Each view's fold. A copy holds nothing of a patient in another fold."""

    @property
    def changed(self) -> NDArray[np.bool_]:
        """Which views are changed copies."""
        return np.arange(len(self.views)) >= len(self.table)


def gather_examples(
    table: LabelTable,
    folds: NDArray[np.int64],
    backbone: Backbone,
    *,
    augment: str = "capsule",
    seed: int = 0,
    progress: Progress = silent,
) -> Examples:
    """Describe each row and, unless `augment` is `none`, about as many changed copies."""
    values = table.tasks["findings"].values
    rows, findings = [np.arange(len(table))], [values]

    def copies() -> Iterator[Frame]:
        for fold in np.unique(folds):
            members = np.flatnonzero(folds == fold)
            part = table.take(members)
            batches = Batches(part, chances(part), backbone.side, _AT_ONCE, augment, seed + int(fold))
            for drawn, frames in batches.between(0, batches.per_epoch, threads=1):
                rows.append(members[drawn])
                findings.append(as_shown(values[members[drawn]], frames))
                yield from frames

    views = backbone.describe_table(table, progress)
    if augment != "none":
        count = sum(-(-size // _AT_ONCE) * _AT_ONCE for size in np.bincount(folds).tolist())
        views += backbone.describe(copies(), count, progress)
    origins = np.concatenate(rows)
    return Examples(table, views, origins, np.concatenate(findings), folds[origins])
