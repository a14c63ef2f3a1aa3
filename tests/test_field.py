"""The optical field is found, and nothing from outside it survives."""

import cv2
import numpy as np
import pytest
from support.exams import numbered, outline

from villus.imaging import find_field, list_images, read_image

SURROUND = (0, 0, 255)


def leaks(field, inside):
    """Whether any pixel from outside the true field reaches a view."""
    inside = cv2.dilate(inside.view(np.uint8), np.ones((3, 3), np.uint8)) > 0  # The rim's own pixels.
    frame = np.where(inside[..., None], 0, SURROUND).astype(np.uint8)
    return any(field.view(frame, side).max() > 8 for side in (None, 128))


@pytest.mark.parametrize("seed", range(24))
def test_the_field_is_found_anywhere_among_text_and_nothing_else_is_kept(seed):
    random = np.random.default_rng(seed)
    side, shape = int(random.integers(256, 577)), str(random.choice(["round", "octagon"]))
    width, height = (side + random.integers(0, [side, side // 4]) * (seed % 4 > 0)).tolist()
    left, top = random.integers(0, [width - side + 1, height - side + 1]).tolist()
    inside = np.zeros((height, width), bool)
    inside[top : top + side, left : left + side] = outline(side, shape)
    frames = np.zeros((1 if seed % 2 else 6, height, width, 3), np.uint8)
    for number, frame in enumerate(frames):
        for y in range(14, height, 24) if seed % 3 else ():
            cv2.putText(
                frame, "DOE, JANE 1947-03-11 " * 6, (0, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255,) * 3
            )
        frame[inside] = numbered(number * 50, side, shape)[outline(side, shape)]
    field = find_field(frames)
    assert not leaks(field, inside)
    assert (field.found, field.shape) == (True, shape)
    kept = field.view(np.full_like(frames[0], 255)).any(axis=2).mean() * field.width * field.height
    assert kept > 0.88 * inside.sum()


def test_a_dark_lumen_at_the_rim_does_not_shrink_the_field():
    frame = numbered(0, 336)
    cv2.circle(frame, (300, 100), 110, (6, 3, 2), cv2.FILLED)
    field = find_field([frame])
    assert (field.found, field.width > 325, field.height > 325) == (True, True, True)


@pytest.mark.parametrize("level", [0, 130])
def test_with_no_outline_the_corners_are_masked_all_the_same(level):
    field = find_field([np.full((300, 300, 3), level, np.uint8)])
    assert not field.found
    assert not leaks(field, outline(300))


def test_nearly_every_real_frame_shows_its_outline(real_data):
    paths = list_images(real_data / "frames", recursive=True)[::100]
    assert np.mean([find_field([read_image(path)]).found for path in paths]) > 0.95
