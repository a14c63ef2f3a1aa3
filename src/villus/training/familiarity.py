"""Learn what the training frames look like, so that a frame unlike them is recognised as such."""

from collections.abc import Callable

import cv2
import numpy as np
from sklearn.cluster import kmeans_plusplus

from villus.imaging import OpticalField, Pixels
from villus.labels import LabelTable
from villus.models import Familiarity, Floats
from villus.teaching.regression import fit_head

_CENTRES = 40
_STRANGERS = 900


def learn_familiarity(
    table: LabelTable, views: Pixels, features: Floats, unseen: Floats, embed: Callable[[Pixels], Floats]
) -> Familiarity:
    """From a sample of training rows with their views and features, and features of unseen patients."""
    marks = [mark for labels in table.tasks.values() for mark in labels.values.T == 1 if mark.any()]
    seeds, _ = kmeans_plusplus(features, min(_CENTRES, len(features) // 20 + 1), random_state=0)
    nearest = _nearest(features, seeds)
    marks += [nearest == one for one in np.unique(nearest)]
    centres = np.stack([features[mark].mean(axis=0) for mark in marks])
    residuals = features - centres[_nearest(features, centres)]
    variances, directions = np.linalg.eigh(residuals.T.astype(np.float64) @ residuals / len(features))
    shrinkage = 0.01 + features.shape[1] / len(features) / 10
    axes = (directions / np.sqrt(variances.clip(0) + shrinkage * variances.mean() + 1e-6)).astype(np.float32)

    rng = np.random.default_rng(0)
    made = embed(
        np.stack(
            [_stranger(views[rng.integers(len(views))], rng) for _ in range(min(_STRANGERS, 8 * len(views)))]
        )
    )
    targets = np.repeat(np.float32([[0], [1]]), [len(features), len(made)], axis=0)
    weights = 3 - 2 * targets  # Doubting a real frame costs more than missing a made-up one.
    head = fit_head(np.vstack([features, made]), targets, weights, multi_label=True, penalty=10.0)

    open_ended = Familiarity(axes, centres @ axes, np.float32([np.inf]), np.r_[head.weight[0], head.bias])
    # Other clinics' capsules differ more than our unseen patients do, and those more than the training frames.
    enough = len(unseen) >= 200
    limit = np.quantile(open_ended.distance(unseen if enough else features), 0.995) * (1.1 if enough else 3.0)
    return Familiarity(axes, open_ended.centres, np.float32([limit]), open_ended.stranger)


def _nearest(points: Floats, centres: Floats) -> np.ndarray:
    return ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)


def _stranger(real: Pixels, rng: np.random.Generator) -> Pixels:
    """A picture that no working capsule takes: noise, a blank, graphics, or mucosa in impossible colours."""
    side, kind = len(real), rng.integers(7)
    cells = int(rng.choice([1, 2, 4, 8, 16, side // 2, side] if kind else [side // 2, side]))
    canvas = rng.integers(0, 256, (cells, cells, 3), np.uint8)
    if rng.random() < 0.3:
        canvas[:] = canvas[..., :1]
    smoothing = cv2.INTER_NEAREST if rng.random() < 0.4 else cv2.INTER_CUBIC
    image = np.asarray(cv2.resize(canvas, (side, side), interpolation=smoothing))
    if kind == 1:
        image = np.ascontiguousarray(real[..., [(2, 1, 0), (2, 0, 1), (1, 2, 0)][rng.integers(3)]])
    elif kind == 2:
        image = (image * rng.uniform(0, 0.04)).astype(np.uint8)
    elif kind >= 4:
        _scribble(image, rng)
    return OpticalField(0, 0, side, side, reach=float(rng.choice([1.0, 1.1]))).mask(image)


def _scribble(image: Pixels, rng: np.random.Generator) -> None:
    side = len(image)
    palette = rng.integers(0, 256, (int(rng.integers(2, 12)), 3))
    if (
        rng.random() < 0.5
    ):  # Warm and muted, like skin, wood and food, so that colour alone gives nothing away.
        palette = (np.sort(palette, axis=1)[:, ::-1] + palette.mean(axis=1, keepdims=True)) // 2
    for _ in range(int(rng.choice([2, 10, 60]))):
        colour = palette[rng.integers(len(palette))].tolist()
        start = rng.integers(0, side, 2)
        end = (start + rng.normal(0, side / 4, 2)).astype(int).tolist()
        tool = rng.integers(4)
        if tool == 0:
            cv2.rectangle(image, start.tolist(), end, colour, -1)
        elif tool == 1:
            cv2.line(image, start.tolist(), end, colour, int(rng.integers(1, 4)), cv2.LINE_AA)
        elif tool == 2:
            cv2.circle(image, end, int(rng.integers(2, side // 5)), colour, -1, cv2.LINE_AA)
        else:
            cv2.putText(
                image,
                f"{rng.integers(1 << 30):x}",
                end,
                cv2.FONT_HERSHEY_SIMPLEX,
                rng.uniform(0.3, 1),
                colour,
            )
