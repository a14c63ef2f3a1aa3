"""The second look: a large network that judges a few images again, and says where their findings lie."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from villus.imaging import OpticalField, Pixels
from villus.models.heads import Floats, activate, log_odds
from villus.models.record import SecondLookRecord, Task

TOP_CELLS = 3
"""An image's logit is the mean of so many of its highest cells."""


@dataclass(frozen=True)
class Looks:
    """What the second look made of some images."""

    logits: Floats
    """(images, classes)"""
    boxes: Floats
    """(images, classes, 4): where each class would lie, as left, top, right and bottom in shares of the view.
    Once `placed`, they are in whole pixels of the source."""
    features: NDArray[np.float16] | None = None
    """(images, features): the means over the backbone's patches, then their maxima. NaN where they were not kept."""
    taught: dict[str, Floats] = field(default_factory=dict)
    """For each taught task, (images, classes): what teaching adds to the log-odds of these images."""
    spots: dict[str, Floats] = field(default_factory=dict)
    """Under the `spot_keys` of taught heads, (images, 5): a score, then a box. NaN where it was not looked for."""
    organs: Floats | None = None
    """(images, organs), in logits, from a second look that has an organ head."""

    @property
    def spot_boxes(self) -> dict[str, Floats]:
        """For each class among the `spots`, (images, 4)."""
        return {key.split()[0]: found[:, 1:] for key, found in self.spots.items()}

    def with_spots(self, keys: Iterable[str]) -> NDArray[np.bool_]:
        """The images in which all these were looked for."""
        unknown = np.full((len(self.logits), 1), np.nan)
        missing = [np.isnan(self.spots.get(key, unknown)[:, 0]) for key in keys]
        return ~np.any([np.zeros(len(self.logits), bool), *missing], axis=0)

    @property
    def described(self) -> NDArray[np.bool_]:
        """The images that have features."""
        return np.zeros(len(self.logits), bool) if self.features is None else np.isfinite(self.features[:, 0])

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_]) -> "Looks":
        """Those of these images."""
        features = None if self.features is None else self.features[rows]
        taught, spots = ({key: one[rows] for key, one in part.items()} for part in (self.taught, self.spots))
        organs = None if self.organs is None else self.organs[rows]
        return Looks(self.logits[rows], self.boxes[rows], features, taught, spots, organs)

    def placed(self, field: OpticalField) -> "Looks":
        """With the boxes in the pixels of the frame that has this field."""

        def in_pixels(boxes: Floats) -> Floats:
            corners = boxes * ((field.width, field.height) * 2) + (field.left, field.top) * 2
            return np.concatenate(
                [np.floor(corners[..., :2]), np.ceil(corners[..., 2:])], axis=-1, dtype=np.float32
            )

        spots = {key: np.c_[found[:, 0], in_pixels(found[:, 1:])] for key, found in self.spots.items()}
        return replace(self, boxes=in_pixels(self.boxes), spots=spots)

    @classmethod
    def join(cls, parts: Sequence["Looks"], classes: int) -> "Looks":
        """The images of all `parts`, which may be none, without what was `taught`."""
        logits = np.concatenate([np.empty((0, classes), np.float32), *(part.logits for part in parts)])
        boxes = np.concatenate([np.empty((0, classes, 4), np.float32), *(part.boxes for part in parts)])
        spots = {
            key: np.vstack(
                [part.spots.get(key, np.full((len(part.logits), 5), np.nan, np.float32)) for part in parts]
            )
            for key in dict.fromkeys(key for part in parts for key in part.spots)
        }
        said = [part.organs for part in parts if part.organs is not None]
        organs = np.concatenate(said) if said else None
        width = next((part.features.shape[1] for part in parts if part.features is not None), None)
        if width is None:
            return cls(logits, boxes, spots=spots, organs=organs)
        features = [
            np.full((len(part.logits), width), np.nan) if part.features is None else part.features
            for part in parts
        ]
        return cls(logits, boxes, np.concatenate(features, dtype=np.float16), spots=spots, organs=organs)


class SecondLook:
    """A backbone, and the heads that read its patches."""

    def __init__(
        self, patches: Path, cells: Path, spots: Mapping[str, Floats] | None = None, device: str = "cpu"
    ) -> None:
        from villus.models.engine import OnnxTrunk

        self._patches, self._cells = (
            OnnxTrunk(patches, device, has_int8_products=True),
            OnnxTrunk(cells, device),
        )
        self._spots = spots or {}

    def patches(self, view: Pixels) -> Floats:
        """(1, rows, columns, channels): what the backbone makes of one masked view."""
        return self._patches.run(["patches"], view[None])[0]

    def look(self, view: Pixels) -> Looks:
        """One masked view at a time, so that no image's rounding depends on another's. Any thread may call this."""
        patches = self.patches(view)
        said = dict(zip(self._cells.outputs, self._cells.run(self._cells.outputs, patches), strict=True))
        looks = read_cells(said["cells"], said["reaches"])
        spots = {key: find_spot(patches, weights) for key, weights in self._spots.items()}
        return replace(looks, features=pool_patches(patches), spots=spots, organs=said.get("organs"))


def find_spot(patches: NDArray[np.floating], spot: Floats) -> Floats:
    """(images, rows, columns, channels) to a row of `Looks.spots` each, by one of `LookHead.spots`."""
    cells = (patches.astype(np.float32) @ spot[:-1])[:, None]
    looks = read_cells(cells, np.full((len(cells), 4, *cells.shape[2:]), spot[-1]))
    return np.c_[looks.logits, looks.boxes[:, 0]]


def pool_patches(patches: Floats) -> NDArray[np.float16]:
    """(images, rows, columns, channels) to the `features` of `Looks`."""
    return np.hstack([patches.mean(axis=(1, 2)), patches.max(axis=(1, 2))], dtype=np.float16)


def read_cells(cells: Floats, reaches: Floats) -> Looks:
    """`cells` is (images, classes, rows, columns), in logits.

    `reaches` is (images, 4, rows, columns): how far the lesion under each cell goes to its left, top, right and
    bottom, in shares of the view. A class's box is the mean of what its highest cell and those around it say.
    """
    size = cells.shape[-1]
    row, column = np.divmod(np.arange(size * size), size)
    cells = cells.reshape(*cells.shape[:2], -1)
    peak = cells.argmax(axis=2)[..., None]
    around = (np.abs(row - row[peak]) <= 1) & (np.abs(column - column[peak]) <= 1)
    weights = np.exp(cells - cells.max(axis=2, keepdims=True)) * around
    middles = (np.stack([column, row, column, row], axis=1) + 0.5) / size
    corners = middles + reaches.clip(0.25 / size).reshape(len(cells), 4, -1).transpose(0, 2, 1) * (
        -1,
        -1,
        1,
        1,
    )
    boxes = weights @ corners / weights.sum(axis=2, keepdims=True)
    return Looks(np.sort(cells, axis=2)[..., -TOP_CELLS:].mean(axis=2), boxes.clip(0, 1).astype(np.float32))


def combine(task: Task, second: SecondLookRecord, first: Floats, logits: Floats) -> Floats:
    """The findings' probabilities after both networks: the weighted mean of their logits.

    A class that the second look lacks keeps the first pass's probability.
    """
    combined = first.copy()
    for name, column in zip(second.classes, logits.T, strict=True):
        if name in task.classes:
            place = task.classes.index(name)
            mean = (1 - second.weight) * log_odds(first[:, place]) + second.weight * column
            combined[:, place] = activate(mean, True)
    return combined


def combined_task(task: Task, second: SecondLookRecord) -> Task:
    """The findings task, with the thresholds that go with `combine`."""
    first = np.array([task.thresholds or [0.5] * len(task.classes)], np.float32)
    thresholds = combine(task, second, first, log_odds(np.array([second.thresholds], np.float32)))
    return task.model_copy(update={"thresholds": tuple(round(float(one), 4) for one in thresholds[0])})


def both_networks(first: Floats, logits: Floats) -> Floats:
    """The organs' probabilities from the first pass's, and the second look's logits: the mean of their logits."""
    return activate((np.log(first + np.float32(1e-9)) + logits) / 2, multi_label=False)


def episode_probability(second: SecondLookRecord, best: Floats) -> Floats:
    """How likely episodes are to be true, from the probabilities of their best images."""
    return activate(second.episode_scale * log_odds(best) + second.episode_shift, multi_label=True)


def looked_for(name: str, task: Task, second: SecondLookRecord) -> NDArray[np.bool_]:
    """The classes of a task on which the second look has a say."""
    return np.isin(task.classes, (*task.taught_looks, *(second.classes if name == "findings" else ())))


def after_look(name: str, task: Task, second: SecondLookRecord, first: Floats, looks: Looks) -> Floats:
    """A multi-label task's probabilities for images that had a second look, with all that was taught."""
    chance = combine(task, second, first, looks.logits) if name == "findings" else first
    if name not in looks.taught:
        return chance
    added = looks.taught[name]
    return np.where(added == 0, chance, activate(log_odds(chance) + added, True))
