"""What the pixels alone say about each image: its colour, and how much the view has changed."""

import numpy as np
from numpy.typing import NDArray

from villus.imaging import Pixels
from villus.imaging.field import resize
from villus.models import Floats

DARK = 18
"""A field whose brightest channel averages less than this shows nothing."""
_SIDE = 32
LAG = 10
_INNER = slice(_SIDE // 6, -(_SIDE // 6))  # A square inside any field's outline.


def miniatures(views: Pixels) -> Pixels:
    count, side = views.shape[:2]
    strip = resize(views.reshape(count * side, side, 3), _SIDE, count * _SIDE)
    return strip.reshape(count, _SIDE, _SIDE, 3)[:, _INNER, _INNER]


class Appearance:
    """Takes an exam's miniatures in order."""

    def __init__(self) -> None:
        self._recent: Floats | None = None
        self._parts: list[tuple[Pixels, Floats, Floats]] = []

    def add(self, small: Pixels) -> None:
        pixels = small.reshape(len(small), -1, 3).astype(np.float32)
        grey = pixels @ np.ones(3, np.float32)
        grey /= grey.mean(axis=1, keepdims=True) + 30  # The capsule's exposure wanders while it rests.
        past = np.vstack([np.repeat(grey[:1], LAG, axis=0) if self._recent is None else self._recent, grey])
        change, drift = (np.abs(grey - past[LAG - lag : -lag]).mean(axis=1) for lag in (1, LAG))
        colour = np.ones(pixels.shape[1], np.float32) @ pixels / pixels.shape[1]
        self._parts.append((colour.round().astype(np.uint8), change, drift))
        self._recent = past[-LAG:]

    def arrays(self) -> dict[str, NDArray[np.generic]]:
        """`colour`, and the relative difference from the last image (`change`) and from ten before (`drift`)."""
        return dict(
            zip(
                ("colour", "change", "drift"),
                map(np.concatenate, zip(*self._parts, strict=True)),
                strict=True,
            )
        )
