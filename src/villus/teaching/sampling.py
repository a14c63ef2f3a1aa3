"""How many labelled frames teaching takes, and which of them get a second look or a close-up."""

import numpy as np
from numpy.typing import NDArray

from villus.labels import Labels
from villus.labels.boxes import Box
from villus.models import Looks, Model, looked_for
from villus.teaching.examples import spaced, thinned

MOST = 10_000  # Examples of one task. Neighbouring frames repeat each other, so more would add only time.
MOST_LOOKS = 400
MOST_CLOSE_UPS = 100  # Of boxed frames, of other labelled ones, and of unlabelled ones.


def wants_looks(model: Model, task: str, labels: Labels) -> bool:
    """A second look judges the classes that it was trained on, and any new one among several at once."""
    second, old = model.record.second_look, model.tasks.get(task)
    if not (second and (old.multi_label if old else labels.multi_label)):
        return False
    return has_new(model, task, labels) or bool(old and looked_for(task, old, second).any())


def has_new(model: Model, task: str, labels: Labels) -> bool:
    """Whether the labels name a class that the model lacks."""
    return task not in model.tasks or not set(labels.classes) <= set(model.tasks[task].classes)


def new_boxes(model: Model, task: str, boxes: dict[int, list[Box]]) -> dict[int, list[Box]]:
    """Only those of findings that the model lacks, and none if it has no second look."""
    if task != "findings" or not model.record.second_look:
        return {}
    known = model.tasks[task].classes
    return {
        row: new for row, some in boxes.items() if (new := [box for box in some if box.finding not in known])
    }


def for_close_ups(
    labels: Labels, looked: NDArray[np.int64], boxes: dict[int, list[Box]], most: int, others: int
) -> NDArray[np.int64]:
    """Up to `most` labelled rows with boxes, and about so many `others` that had a look."""
    boxed = np.intersect1d(np.array(list(boxes), np.int64), np.flatnonzero(labels.known))
    return np.union1d(spaced(boxed, most), thinned(labels, np.setdiff1d(looked, boxed), others, least=1))


def no_looks(model: Model) -> Looks:
    """Those of no image."""
    second = model.record.second_look
    return Looks.join([], len(second.classes) if second else 0)
