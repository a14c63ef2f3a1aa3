"""Correct a head by new labels, while remembered frames hold it to what it knew."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.models import Floats, Head
from villus.teaching.examples import Examples
from villus.teaching.regression import fit_head, fit_linear, soft_targets

_STEPS = 60


@dataclass(frozen=True)
class Holds:
    """How firmly a head is held. A label that is worth 1 pulls with a force of at most 1.

    Looser holds drop more false alarms, and soon a tenth of the real frames of the weakest class with them.
    """

    lesions: float = 12
    """The cost of a fall by one in the log-odds of all remembered frames of the class."""
    others: float = 200
    """That of a rise in those of all other frames."""
    harmless: float = 0.005
    """The share of those costs for a move the other way."""
    usual: float = 1
    """That of any move in the unlabelled frames of the reviewed exams. Without it a head learns the camera."""
    clear: float = 0.5
    """A labelled frame pulls until it is so far on the right side of being listed, in log-odds."""
    penalty: float = 800
    """On the standardised weights."""
    most_fall: float = 0.05
    """The mean fall in log-odds that is allowed among the remembered frames of the class which the fit did not see."""
    classes: float = 60
    """Where one class must hold: what the remembered frames of each are worth."""
    exclusive_penalty: float = 200
    """On the standardised weights of such a head."""


HOLDS = Holds()


def correct_finding(
    features: Floats,
    truth: NDArray[np.bool_],
    margins: Floats,
    evidence: Floats,
    *,
    remembered: Floats,
    made_up: bool,
    shows: NDArray[np.bool_],
    background: Floats | None,
) -> Head:
    """What to add to one class's log-odds. `margins` say how far each labelled frame was from being listed.

    `shows` marks the `remembered` frames of the class. They may rise but hardly fall, and the others the reverse.
    """
    witnesses = shows & (shows.cumsum() % 3 == 0)
    lesions, others, watched = (_shares(rows) for rows in (shows & ~witnesses, ~shows, witnesses))
    falling = HOLDS.lesions * lesions + HOLDS.others * HOLDS.harmless * others
    rising = HOLDS.lesions * HOLDS.harmless * lesions + HOLDS.others * others
    points = np.concatenate([features, remembered])
    if background is not None:
        usual = np.full(len(background), HOLDS.usual / len(background), np.float32)
        points, falling, rising = np.vstack([points, background]), np.r_[falling, usual], np.r_[rising, usual]
    count, side = len(features), np.where(truth, 1, -1).astype(np.float32)

    def loss(added: Floats) -> tuple[float, Floats]:
        short, held = (HOLDS.clear - side * (margins + added[:count, 0])).clip(0), added[count:, 0]
        pull = short.clip(max=1)  # No label pulls harder for being very wrong: it may be a slip.
        force = np.where(held < 0, falling, rising) * held
        value = evidence @ (pull * (short - pull / 2)) + force @ held / 2
        return float(value), np.r_[-side * evidence * pull, force][:, None]

    change = fit_linear(points, loss, 1, _penalty(HOLDS.penalty, points), _STEPS)
    fall = watched @ (-change.logits(remembered)[:, 0]).clip(0)
    if made_up:  # They understate what real lesions lose.
        fall *= 2
    share = np.float32(HOLDS.most_fall / max(fall, HOLDS.most_fall))
    return Head(change.weight * share, change.bias * share)


def _shares(rows: NDArray[np.bool_]) -> Floats:
    return np.asarray(rows / max(1, rows.sum()), np.float32)


def correct_exclusive(old: Head, examples: Examples, remembered: Floats, said: Floats | None) -> Head:
    """A head of which one class must hold. `said` are the untaught head's answers on `remembered`, if there was one."""
    targets, weights, features = soft_targets(examples.labels), examples.evidence(), examples.features
    shown = (weights * targets).sum(axis=0)
    weights = weights * (targets @ (shown[shown > 0].mean() / shown.clip(1e-9)).clip(max=3))[:, None]
    penalty = _penalty(HOLDS.exclusive_penalty, features)
    if said is None:
        penalty /= 30  # There is nothing to keep.
    else:
        each = said @ (HOLDS.classes / said.sum(axis=0).clip(1))
        features, targets = np.vstack([features, remembered]), np.vstack([targets, said])
        weights = np.vstack([weights, np.repeat(each[:, None], said.shape[1], axis=1)])
    return fit_head(
        features,
        targets,
        weights.astype(np.float32),
        multi_label=False,
        penalty=penalty,
        start=old,
        steps=_STEPS,
    )


def _penalty(for_bundled: float, features: Floats) -> float:
    """A label moves a head in step with the number of features, which is 384 in the bundled model."""
    return for_bundled * features.shape[1] / 384
