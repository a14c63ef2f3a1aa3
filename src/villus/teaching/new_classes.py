"""Learn a class that the untaught model lacks, for the first pass and for the second look."""

import numpy as np
from numpy.typing import NDArray

from villus.models import Floats, Head
from villus.teaching.calibration import FALSE_ALARMS
from villus.teaching.examples import Examples
from villus.teaching.memory import Memory
from villus.teaching.regression import fit_linear, log_loss

_PENALTY = 0.12  # For each feature.
_STEPS = 60
_FEWEST_OTHERS = 5
_TYPICAL = 4.0  # At most the log-odds of a typical example,
_SPREAD = 2.0  # and of one deviation among other frames, which is about that of the trained classes.
_UNSURE = 0.5  # What a frame that merely may be taken to lack the class is worth, beside one that was denied.


def fit_new_class(
    examples: Examples, place: int, background: Examples | None, memory: Memory
) -> tuple[Head, Head | None]:
    """A head on the trunk's features and, given enough second looks, one on those and the look's together.

    Each lists a frame from a probability of a half. Unlabelled and remembered frames stand for frames without it.
    """
    values, worth, own = examples.labels.values[:, place], examples.evidence()[:, place], examples.features
    if not (values == 1).any():  # Its only exam has been left out.
        return Head(np.zeros((1, own.shape[1]), np.float32), np.full(1, -_TYPICAL, np.float32)), None
    usual = background.features if background else own[:0]
    first = _fit(own, values, worth, usual, memory.features, [own.shape[1]])

    rows, both = examples.described()
    if not (values[rows] == 1).any():
        return first, None
    usual = background.described()[1] if background and background.looks.described.any() else both[:0]
    remembered = both[:0]
    if memory.looked is not None:
        remembered = np.hstack([memory.features[: len(memory.looked)], memory.looked])
    if (values[rows] == 0).sum() + len(usual) + len(remembered) < _FEWEST_OTHERS:
        return first, None
    worth = examples.take(np.isin(np.arange(len(examples)), rows)).evidence()[:, place]
    return first, _fit(
        both, values[rows], worth, usual, remembered, [own.shape[1], both.shape[1] - own.shape[1]]
    )


def _fit(
    features: Floats,
    values: NDArray[np.int8],
    worth: Floats,
    usual: Floats,
    remembered: Floats,
    blocks: list[int],
) -> Head:
    """Frames with the class weigh as much as all those without. Each block of features has the same say."""
    shown, denied = features[values == 1], features[values == 0]
    total, denials = worth[values == 1].sum(), worth[values == 0]
    others = [denials * min(1, total / max(denials.sum(), 1e-9))]
    others += [np.full(len(part), _UNSURE * total / max(1, len(part))) for part in (usual, remembered)]
    against = np.concatenate(others)
    weights = np.concatenate([worth[values == 1], against * total / against.sum()], dtype=np.float32)[:, None]
    points = np.concatenate([shown, denied, usual, remembered])
    targets = (np.arange(len(points)) < len(shown)).astype(np.float32)[:, None]
    penalty = np.repeat(np.array(blocks, np.float32), blocks) * len(blocks) * _PENALTY
    head = fit_linear(points, lambda logits: log_loss(logits, targets, weights, True), 1, penalty, _STEPS)

    # The bar lets few of the clinic's other frames through, but stays well under the examples themselves.
    near = np.concatenate([denied, usual])
    quiet = head.logits(near if len(near) >= _FEWEST_OTHERS else points[len(shown) :])[:, 0]
    middle, typical = np.median(quiet), np.median(head.logits(shown))
    gap = max(typical - middle, 1e-6)
    bar = np.clip(np.quantile(quiet, 1 - FALSE_ALARMS), middle + gap / 2, middle + gap * 3 / 4)
    if len(denied):  # Unlabelled frames may show the class, and so cannot raise it further. Denied ones can.
        highest, lowest = np.quantile(head.logits(denied), 0.99), np.quantile(head.logits(shown), 0.1)
        if highest < lowest:
            bar = max(bar, (highest + lowest) / 2)
    deviation = 1.48 * np.median(np.abs(quiet - middle))
    scale = np.float32(min(_TYPICAL / (middle + gap - bar), _SPREAD / max(deviation, 1e-6)))
    return Head(head.weight * scale, (head.bias - np.float32(bar)) * scale)
