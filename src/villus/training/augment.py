"""Changes that leave a capsule frame's meaning alone: a capsule has no 'up', and cameras differ."""

from dataclasses import replace

import cv2
import numpy as np

from villus.imaging import OpticalField, Pixels
from villus.training.lesions import Frame, turned_sizes

_LEVELS = np.linspace(0, 1, 256)[:, None]
_GREY = np.full((3, 3), 1 / 3)
_FIELDS = [OpticalField(0, 0, 1, 1, "round", reach) for reach in (1.0, 1.05, 1.1, 1.2)]
_FIELDS += [OpticalField(0, 0, 1, 1, "octagon", reach) for reach in (1.45, 1.6)]


def flip(view: Pixels, rng: np.random.Generator) -> Pixels:
    """One of the square's eight symmetries."""
    return np.ascontiguousarray(np.rot90(view[:: rng.choice((1, -1))], int(rng.integers(4))))


def augment(frame: Frame, side: int, rng: np.random.Generator) -> Frame:
    """A larger masked view as another capsule might have seen it, `side` pixels square."""
    frame = _turn(frame, side, rng)
    view = _recolour(_relight(frame.view, rng), rng)
    chance = rng.random()
    if chance < 0.4:
        blurred = cv2.GaussianBlur(view, (0, 0), rng.uniform(0.4, 0.8))
        view = np.asarray(blurred if chance < 0.3 else cv2.addWeighted(view, 1.7, blurred, -0.7, 0))
    if rng.random() < 0.2:
        _, coded = cv2.imencode(
            ".jpg", view[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 95)))
        )
        view = np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))[..., ::-1]
    if rng.random() < 0.4:
        view = _FIELDS[rng.integers(len(_FIELDS))].mask(view)
    return replace(frame, view=view)


def _turn(frame: Frame, side: int, rng: np.random.Generator) -> Frame:
    # Zooms are mild, so that a lesion or a lumen near the rim usually stays in view.
    angle = 90.0 * rng.integers(4) + (rng.uniform(-45, 45) if rng.random() < 0.7 else 0)
    zoom, size = 1 + 0.4 * rng.random() ** 2, len(frame.view)
    middle = (size - 1) / 2
    matrix = np.asarray(cv2.getRotationMatrix2D((middle, middle), angle, zoom * side / size), np.float64)
    matrix[:, :2] = (np.eye(2) + rng.normal(0, 0.07, (2, 2))) @ matrix[:, :2]  # As if seen at a slant.
    matrix[:, 2] = (side - 1) / 2 - middle * matrix[:, :2].sum(axis=1)
    matrix[:, 2] += rng.uniform(-1, 1, 2) * side * (zoom - 0.96) / 2
    if rng.random() < 0.5:
        matrix[0] = (0, 0, side - 1) - matrix[0]
    places, centres, halves = np.split(frame.spots, (1, 3), axis=1)
    centres = (centres * size - 0.5) @ matrix[:, :2].T + matrix[:, 2] + 0.5
    spots = np.hstack([places, centres / side, turned_sizes(halves * size, matrix) / side])
    return replace(frame, view=np.asarray(cv2.warpAffine(frame.view, matrix, (side, side))), spots=spots)


def _relight(view: Pixels, rng: np.random.Generator) -> Pixels:
    light = np.exp(rng.normal(0, 0.12, (3, 3, 1)) + rng.normal(0, 0.015, (3, 3, 3))).astype(np.float32)
    return np.asarray(cv2.multiply(view, cv2.resize(light, view.shape[1::-1]), dtype=cv2.CV_8U))


def _recolour(view: Pixels, rng: np.random.Generator) -> Pixels:
    saturation = np.exp(rng.normal(0, 0.14))
    mixing = saturation * np.eye(3) + (1 - saturation) * _GREY
    gain = np.exp(rng.normal(0, 0.11) + rng.normal(0, 0.04, 3))
    curve = (255 * gain * _LEVELS ** np.exp(rng.normal(0, 0.13))).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.LUT(cv2.transform(view, mixing), curve[None]))
