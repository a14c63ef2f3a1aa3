"""Heat maps of where a model looked."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from villus.imaging import Pixels
from villus.models.heads import Floats
from villus.models.model import Model

_GRID = 7


def heat_map(model: Model, view: Pixels, task: str, label: str) -> Floats:
    """A grid, from 0 to 1, of the evidence for one class in one masked view of any size."""
    view = np.asarray(cv2.resize(view, (model.side, model.side), interpolation=cv2.INTER_AREA))
    head = model.heads[task]
    weight = head.weight[model.tasks[task].classes.index(label)]
    if not head.multi_label:
        weight = weight - head.weight.mean(axis=0)
    spatial_map = getattr(model.trunk, "spatial_map", None)
    if model.record.pooling == "mean_max" and spatial_map:
        # Enlarged, the coarse map would blur a small lesion away; shifted copies place it more finely.
        heat = _shifted_maps(view, weight.reshape(2, -1).sum(axis=0), spatial_map)
    else:
        heat = _occlusion(model, view, weight)
    heat = np.maximum(heat - np.median(heat), 0)
    return (heat / max(float(heat.max()), 1e-6)).astype(np.float32)


def _shifted_maps(view: Pixels, weight: Floats, spatial_map: Callable[[Pixels], Floats]) -> Floats:
    side = len(view)
    shifts = [(x * side // 12, y * side // 12) for x in (-1, 0, 1) for y in (-1, 0, 1)]

    def shifted(image: NDArray[Any], x: int, y: int, border: int) -> NDArray[Any]:
        return cv2.warpAffine(image, np.array([[1.0, 0, x], [0, 1, y]]), (side, side), borderMode=border)

    maps = spatial_map(np.stack([shifted(view, x, y, cv2.BORDER_CONSTANT) for x, y in shifts]))
    heats = [cv2.resize(np.tensordot(weight, single, 1), (side, side)) for single in maps]
    back = [shifted(heat, -x, -y, cv2.BORDER_REPLICATE) for heat, (x, y) in zip(heats, shifts, strict=True)]
    return np.mean(back, axis=0)


def _occlusion(model: Model, view: Pixels, weight: Floats) -> Floats:
    """For features that are not pooled from a map: how far the score falls with each patch hidden."""
    edges = np.linspace(0, len(view), _GRID + 1).astype(int)
    copies = np.repeat(view[None], _GRID**2 + 1, axis=0)
    for cell, copy in enumerate(copies[1:]):
        row, column = divmod(cell, _GRID)
        copy[edges[row] : edges[row + 1], edges[column] : edges[column + 1]] = view.mean(axis=(0, 1))
    scores = model.embed(copies).astype(np.float32) @ weight
    return (scores[0] - scores[1:]).reshape(_GRID, _GRID)


def overlay(view: Pixels, heat: Floats) -> Pixels:
    """The view, dimmed away from the evidence and outlined around it, so that the mucosa keeps its colour."""
    heat = np.asarray(cv2.resize(heat, view.shape[1::-1], interpolation=cv2.INTER_CUBIC)).clip(0, 1)
    picture = (view * (0.4 + 0.6 * np.sqrt(heat))[..., None]).astype(np.uint8)
    contours, _ = cv2.findContours((heat > 0.6).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(picture, contours, -1, (90, 230, 255), max(1, len(view) // 200), cv2.LINE_AA)
    return picture
