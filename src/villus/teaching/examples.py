"""Labelled features, and how much each counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from villus.labels import Labels
from villus.models import Floats, Looks
from villus.teaching.spots import CloseUp

_ONE_EXAM = 30
"""However many frames an exam has of a class, they count as fewer than this: they repeat each other."""


@dataclass(frozen=True)
class Examples:
    """A row for each frame."""

    features: Floats
    labels: Labels
    groups: NDArray[np.object_]
    """The study's or the patient's name."""
    sources: NDArray[np.object_]
    """The exam's fingerprint or the patient's key: later labels from the same source replace these."""
    looked: NDArray[np.bool_]
    """The rows that had a second look."""
    looks: Looks
    """Of those rows."""
    close_ups: list[CloseUp | None]
    """Taken only if a new class has boxes."""

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def exams(self) -> int:
        """How many exams or patients they come from."""
        return len(set(self.sources))

    def take(self, rows: NDArray[np.bool_]) -> "Examples":
        """These rows."""
        return Examples(
            self.features[rows],
            self.labels.take(rows),
            self.groups[rows],
            self.sources[rows],
            self.looked[rows],
            self.looks.take(rows[self.looked]),
            list(compress(self.close_ups, rows)),
        )

    def over(self, classes: Sequence[str]) -> "Examples":
        """With labels for these classes, and without the rows that say nothing of them."""
        labels = self.labels.over(classes)
        return replace(self, labels=labels).take(labels.known)

    def described(self) -> tuple[NDArray[np.int64], Floats]:
        """The rows that have the second look's features, and the trunk's and those side by side."""
        rows = np.flatnonzero(self.looked)[self.looks.described]
        own = self.features[rows]
        if self.looks.features is None:
            return rows, own
        return rows, np.hstack([own, self.looks.features[self.looks.described]], dtype=np.float32)

    def boxed(self, label: str) -> NDArray[np.int64]:
        """The rows that show this class, and have a box on it."""
        shown = np.flatnonzero(self.labels.values[:, self.labels.classes.index(label)] == 1)
        return np.array(
            [row for row in shown if (one := self.close_ups[row]) and label in one.boxed], np.int64
        )

    def evidence(self) -> Floats:
        """(rows, classes): what each label is worth. One alone is worth about 1, and an unknown one 0."""
        values, exam = self.labels.values, np.unique(self.sources.astype(str), return_inverse=True)[1]
        worth = np.zeros(values.shape, np.float32)
        for place, column in enumerate(values.T):
            for rows in (column == 1, column == 0):
                worth[rows, place] = _ONE_EXAM / (_ONE_EXAM + np.bincount(exam[rows])[exam[rows]])
        if self.labels.multi_label:
            return worth
        return np.repeat((worth * (values == 1)).sum(axis=1, keepdims=True), values.shape[1], axis=1)

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> "Examples":
        """All these, over every class that one of them has. At least one part is needed."""
        classes = tuple(dict.fromkeys(name for part in parts for name in part.labels.classes))
        multi_label = any(part.labels.multi_label for part in parts)
        values = [replace(part.labels, multi_label=multi_label).over(classes).values for part in parts]
        return cls(
            np.concatenate([part.features for part in parts]),
            Labels(classes, multi_label, np.concatenate(values)),
            np.concatenate([part.groups for part in parts]),
            np.concatenate([part.sources for part in parts]),
            np.concatenate([part.looked for part in parts]),
            Looks.join([part.looks for part in parts], parts[0].looks.logits.shape[1]),
            [one for part in parts for one in part.close_ups],
        )


def spaced(rows: NDArray[np.int64], most: int) -> NDArray[np.int64]:
    """At most so many, evenly spread."""
    return rows[:: -(-len(rows) // max(most, 1)) or 1]


def thinned(labels: Labels, rows: NDArray[np.int64], most: int, *, least: int = 20) -> NDArray[np.int64]:
    """About `most` of one patient's labelled rows, spread over what they show and what they deny."""
    values = labels.values[rows]
    kinds = list(values.T == 1)
    if labels.multi_label:
        denials = (values == 0) & ~(values == 1).any(axis=1, keepdims=True)
        kinds += {kind.tobytes(): kind for kind in denials.T}.values()  # `none` is one kind.
    kinds = [kind for kind in kinds if kind.any()]
    return np.unique(
        np.concatenate([rows[:0], *(spaced(rows[kind], max(least, most // len(kinds))) for kind in kinds)])
    )
