"""Learn a class that the untaught model lacks, for the first pass and for the second look."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from villus.models import Floats, Head
from villus.teaching.calibration import FALSE_ALARMS
from villus.teaching.examples import Examples
from villus.teaching.memory import Memory
from villus.teaching.regression import fit_linear, log_loss
from villus.teaching.spots import FEWEST_BOXED, fit_spot, seek

_PENALTY = 0.12  # For each feature.
_STEPS = 60
_FEWEST_OTHERS = 5
_TYPICAL = 4.0  # At most the log-odds of a typical example,
_SPREAD = 2.0  # and of one deviation among other frames, which is about that of the trained classes.
_UNSURE = 0.5  # What a frame that merely may be taken to lack the class is worth, beside one that was denied.


def fit_new_class(
    examples: Examples, place: int, background: Examples | None, memory: Memory, *, pooled: bool = True
) -> tuple[Head, Head | None]:
    """A head on the trunk's features and, if `pooled` and there are enough looks, one on those and the look's.

    Each lists a frame from a probability of a half. Unlabelled and remembered frames stand for frames without it.
    """
    values, worth, own = examples.labels.values[:, place], examples.evidence()[:, place], examples.features
    if not (values == 1).any():  # Its only exam has been left out.
        return Head(np.zeros((1, own.shape[1]), np.float32), np.full(1, -_TYPICAL, np.float32)), None
    usual = background.features if background else own[:0]
    first = _fit(own, values, worth, usual, memory.features, [own.shape[1]])

    rows, both = examples.described()
    if not (pooled and (values[rows] == 1).any()):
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

    near = np.concatenate([denied, usual])
    quiet = near if len(near) >= _FEWEST_OTHERS else points[len(shown) :]
    scale, bar = _scale_and_bar(*(head.logits(some)[:, 0] for some in (shown, quiet, denied)))
    return Head(head.weight * scale, (head.bias - bar) * scale)


def fit_boxed_class(
    examples: Examples, place: int, background: Examples | None
) -> tuple[Floats, float] | None:
    """One of `LookHead.spots` and its bias, if the class has enough boxes, and enough frames without it."""
    label, values, frames = (
        examples.labels.classes[place],
        examples.labels.values[:, place],
        examples.close_ups,
    )
    rows, denied = examples.boxed(label), list(compress(frames, values == 0))
    quiet = [*denied, *(background.close_ups if background else ())]
    others = [one.patches for one in quiet if one and one.patches is not None]
    if len(rows) < FEWEST_BOXED or len(others) < _FEWEST_OTHERS:
        return None
    boxed = np.stack([one.boxed[label] for row in rows if (one := frames[row])])
    spot = fit_spot(boxed, examples.evidence()[rows, place], others)
    shown, usual, lacking = (
        seek(spot, some)[:, 0] for some in ([frames[row] for row in rows], quiet, denied)
    )
    shown = np.where(np.isnan(shown), boxed[:, :-1] @ spot[:-1], shown)
    scale, bar = _scale_and_bar(shown, usual[~np.isnan(usual)], lacking[~np.isnan(lacking)])
    return np.r_[spot[:-1] * scale, spot[-1]], float(-bar * scale)


def _scale_and_bar(shown: Floats, quiet: Floats, denied: Floats) -> tuple[np.float32, np.float32]:
    """The bar lets few of the clinic's `quiet` frames through, but stays well under the examples themselves."""
    middle = float(np.median(quiet))
    gap = max(float(np.median(shown)) - middle, 1e-6)
    bar = np.clip(np.quantile(quiet, 1 - FALSE_ALARMS), middle + gap / 2, middle + gap * 3 / 4)
    if len(denied):  # Unlabelled frames may show the class, and so cannot raise it further. Denied ones can.
        highest, lowest = np.quantile(denied, 0.99), np.quantile(shown, 0.1)
        if highest < lowest:
            bar = max(bar, (highest + lowest) / 2)
    deviation = 1.48 * float(np.median(np.abs(quiet - middle)))
    scale = min(_TYPICAL / max(float(middle + gap - bar), 1e-6), _SPREAD / max(deviation, 1e-6))
    return np.float32(scale), np.float32(bar)
