"""A hand-made model that reads colours, and exams painted for it, so that every right answer is known.

Red says the organ, green the motility event, and blue a lesion.
"""

import csv
import json
from dataclasses import dataclass

import cv2
import numpy as np
import onnx
from onnx import numpy_helper, parser
from PIL import Image

from villus.models import Familiarity, Head, ModelRecord, Preprocessing, Task, save_model
from villus.vocabulary import MOTILITY, ORGANS

SIDE = 96
REDS = dict(zip(ORGANS, (130, 160, 190, 220), strict=True))
GREENS = dict(zip(MOTILITY, (50, 70, 90, 110, 130, 150), strict=True))
QUIET_BLUE, LESION_BLUE = 30, 90

_TRUNK = """<ir_version: 8, opset_import: ["" : 17]>
trunk (uint8[n, 32, 32, 3] pixels) => (float[n, 6] features, float[n, 3, 4, 4] map) {
    floats = Cast<to = 1>(pixels)
    planes = Transpose<perm = [0, 3, 1, 2]>(floats)
    middle = Slice(planes, starts, ends, axes)
    map = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(middle)
    means = ReduceMean<axes = [2, 3], keepdims = 0>(map)
    maxima = ReduceMax<axes = [2, 3], keepdims = 0>(map)
    features = Concat<axis = 1>(means, maxima)
}"""


def _nearest_level(channel, levels, sharpness):
    weight = np.zeros((len(levels), 6), np.float32)
    weight[:, channel] = 2 * sharpness * np.array(levels)
    return Head(weight, -sharpness * np.float32(levels) ** 2)


def make_tiny_model(folder, tasks=("organ", "motility", "findings")):
    graph = parser.parse_model(_TRUNK)
    for name, values in (("starts", [8, 8]), ("ends", [24, 24]), ("axes", [2, 3])):
        graph.graph.initializer.append(numpy_helper.from_array(np.array(values, np.int64), name))
    trunk = folder.with_name(f"{folder.name}.onnx")
    onnx.save(graph, trunk)
    lesion = np.zeros((2, 6), np.float32)
    lesion[0, 2] = 0.2
    heads = {
        "organ": _nearest_level(0, list(REDS.values()), 0.006),
        "motility": _nearest_level(1, list(GREENS.values()), 0.012),
        "findings": Head(lesion, np.float32([-12, -8]), multi_label=True),
    }
    records = {
        "organ": Task(classes=ORGANS, calibrated=True),
        "motility": Task(classes=MOTILITY, calibrated=True),
        "findings": Task(
            classes=("blood", "polyp"), multi_label=True, thresholds=(0.5, 0.5), calibrated=True
        ),
    }
    blues = (QUIET_BLUE, LESION_BLUE)
    centres = np.float32(
        [[r, g, b, r + 12, g + 12, b + 12] for r in REDS.values() for g in GREENS.values() for b in blues]
    )
    familiarity = Familiarity(np.eye(6) / 4, centres / 4, np.float32([16]), np.float32([0] * 6 + [-10]))
    record = ModelRecord(
        name=folder.name,
        architecture="colour reader",
        preprocessing=Preprocessing(side=32),
        features=6,
        pooling="mean_max",
        tasks={task: records[task] for task in tasks},
    )
    return save_model(
        folder, record, {task: heads[task] for task in tasks}, {"trunk.onnx": trunk}, familiarity
    )


@dataclass(frozen=True)
class Shot:
    organ: str = "small_bowel"
    event: str = "clear_blob"
    lesion: bool = False
    still: bool = False
    black: bool = False


def paint(shots, seed=0):
    """A round field for each shot, over a texture that slides unless the shot is still."""
    rng = np.random.default_rng(seed)
    texture = cv2.resize(rng.normal(0, 11, (10, 400)), (4000, SIDE), interpolation=cv2.INTER_CUBIC).clip(
        -22, 22
    )
    axis = np.linspace(-1, 1, SIDE)
    inside = (np.hypot(*np.meshgrid(axis, axis)) <= 1.02)[..., None]
    place = 0
    for shot in shots:
        place = (place + 7 * (not shot.still)) % 3800
        ripple = texture[:, place : place + SIDE, None]
        ripple = ripple - ripple[24:72, 24:72].mean()
        colour = np.array([REDS[shot.organ], GREENS[shot.event], LESION_BLUE if shot.lesion else QUIET_BLUE])
        jitter = rng.normal(0, 0.1 if shot.still else 1.2, 3)
        yield ((colour + jitter + ripple) * inside * (not shot.black)).clip(0, 255).astype(np.uint8)


def standard_shots():
    """300 images: stomach from 20, small bowel from 80, colon from 230; blood at 120 to 124 and 190 to 191."""
    organs = ["entrance"] * 20 + ["stomach"] * 60 + ["small_bowel"] * 150 + ["colon"] * 70
    events = dict.fromkeys([*range(90, 94), *range(140, 144)], "wrinkles") | dict.fromkeys(
        range(200, 215), "bubbles"
    )
    return [
        Shot(organ, events.get(image, "clear_blob"), image in (*range(120, 125), 190, 191))
        for image, organ in enumerate(organs)
    ]


def drawn_exam(folder, shots=None, seed=0):
    folder.mkdir(parents=True)
    for image, pixels in enumerate(paint(standard_shots() if shots is None else shots, seed)):
        Image.fromarray(pixels).save(folder / f"{image}.png", compress_level=1)
    return folder


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def summary(study):
    return json.loads((study / "summary.json").read_text("utf-8"))
