"""Changes that leave a capsule frame's meaning alone: a capsule has no 'up', and cameras differ."""

import cv2
import numpy as np

from villus.imaging import OpticalField, Pixels
from villus.imaging.field import resize

_LEVELS = np.linspace(0, 1, 256)[:, None]
_GREY = np.full((3, 3), 1 / 3)
_FIELDS = [OpticalField(0, 0, 1, 1, "round", reach) for reach in (1.0, 1.05, 1.1, 1.2)]
_FIELDS += [OpticalField(0, 0, 1, 1, "octagon", reach) for reach in (1.45, 1.6)]


def flip(view: Pixels, rng: np.random.Generator) -> Pixels:
    """One of the square's eight symmetries."""
    return np.ascontiguousarray(np.rot90(view[:: rng.choice((1, -1))], int(rng.integers(4))))


def augment(view: Pixels, side: int, rng: np.random.Generator) -> Pixels:
    """A masked view of any size, as another capsule might have seen it, `side` pixels square."""
    if len(view) >= 2 * side:
        view = resize(view, side * 4 // 3, side * 4 // 3)
    view = _turn(view, side, rng)
    view = _recolour(view, rng)
    chance = rng.random()
    if chance < 0.3:
        blurred = cv2.GaussianBlur(view, (0, 0), rng.uniform(0.4, 0.9))
        view = np.asarray(blurred if chance < 0.18 else cv2.addWeighted(view, 1.7, blurred, -0.7, 0))
    if rng.random() < 0.2:
        _, coded = cv2.imencode(
            ".jpg", view[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95)))
        )
        view = np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))[..., ::-1]
    return _FIELDS[rng.integers(len(_FIELDS))].mask(view) if rng.random() < 0.4 else view


def _turn(view: Pixels, side: int, rng: np.random.Generator) -> Pixels:
    # Half the turns are right angles and zooms are mild, so that a lesion near the rim usually stays in view.
    angle = 90.0 * rng.integers(4) + (rng.uniform(-45, 45) if rng.random() < 0.5 else 0)
    zoom = 1 + 0.25 * rng.random() ** 2
    middle = (len(view) - 1) / 2
    matrix = np.asarray(cv2.getRotationMatrix2D((middle, middle), angle, zoom * side / len(view)), np.float64)
    matrix[:, 2] += (side - 1) / 2 - middle + rng.uniform(-1, 1, 2) * side * (zoom - 0.97) / 2
    if rng.random() < 0.5:
        matrix[0] = (0, 0, side - 1) - matrix[0]
    return np.asarray(cv2.warpAffine(view, matrix, (side, side)))


def _recolour(view: Pixels, rng: np.random.Generator) -> Pixels:
    saturation = np.exp(rng.normal(0, 0.14))
    mixing = saturation * np.eye(3) + (1 - saturation) * _GREY
    gain = np.exp(rng.normal(0, 0.11) + rng.normal(0, 0.04, 3))
    curve = (255 * gain * _LEVELS ** np.exp(rng.normal(0, 0.13))).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.LUT(cv2.transform(view, mixing), curve[None]))
