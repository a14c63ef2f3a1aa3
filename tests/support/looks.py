"""A hand-made second look for the colour reader. It takes a patch that is high in blue for blood."""

import numpy as np
import onnx
from onnx import numpy_helper, parser
from PIL import Image
from support.studies import SIDE, Shot, paint

from villus.models import SecondLookRecord, save_model
from villus.models.record import CELLS_FILE, PATCHES_FILE

SPOT_BLUE = 150

_PATCHES = """<ir_version: 8, opset_import: ["" : 17]>
patches (uint8[1, 48, 48, 3] pixels) => (float[1, 8, 8, 3] patches) {
    floats = Cast<to = 1>(pixels)
    planes = Transpose<perm = [0, 3, 1, 2]>(floats)
    means = AveragePool<kernel_shape = [6, 6], strides = [6, 6]>(planes)
    scaled = Div(means, spread)
    patches = Transpose<perm = [0, 2, 3, 1]>(scaled)
}"""
_CELLS = """<ir_version: 8, opset_import: ["" : 17]>
cells (float[1, 8, 8, 3] patches) => (float[1, 1, 8, 8] cells, float[1, 4, 8, 8] reaches) {
    planes = Transpose<perm = [0, 3, 1, 2]>(patches)
    cells = Conv(planes, blue, bar)
    reaches = Conv(planes, nothing, reach)
}"""


_ORGANS = _CELLS.replace("reaches) {", "reaches, float[1, 4] organs) {").replace(
    "}", "means = ReduceMean<axes = [1, 2], keepdims = 0>(patches) organs = Gemm(means, bowel, unmoved) }"
)


def _save(text, path, **constants):
    model = parser.parse_model(text)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.float32(one), name) for name, one in constants.items()
    )
    onnx.save(model, path)
    return path


def with_second_look(model, folder, **fields):
    """Its logit is about 18 for a spot, and -18 for the even blue that the first pass takes for blood.

    Given `organs`, it takes that even blue for small bowel, and has no opinion of other images.
    """
    files = {name: model.folder / name for name in model.record.hashes if name != "heads.safetensors"}
    files[PATCHES_FILE] = _save(_PATCHES, folder.with_suffix(".patches"), spread=40)
    files[CELLS_FILE] = _save(
        _ORGANS if "organs" in fields else _CELLS,
        folder.with_suffix(".cells"),
        blue=np.reshape([0, 0, 24], (1, 3, 1, 1)),
        bar=[-72],
        nothing=np.zeros((4, 3, 1, 1)),
        reach=[0.125] * 4,
        bowel=[[0] * 4, [0] * 4, [0, 0, 20, 0]],
        unmoved=[0, 0, -12, 0],
    )
    second = SecondLookRecord(
        architecture="spot finder", side=48, classes=("blood",), thresholds=(0.5,), **fields
    )
    record = model.record.model_copy(update={"name": folder.name, "second_look": second})
    return save_model(folder, record, model.heads, files, model.familiarity)


MARGIN = 40
SPOT = (MARGIN + 48, 24, MARGIN + 72, 48)
"""Left, top, right and bottom in the frames of `spotted_exam`."""


def spotted_exam(folder, images, *, spots=(), decoys=(), blue=None):
    """Frames with the field off centre. The first pass takes `decoys` for blood; only `spots` have a spot.

    `blue` gives some spots another blue than `SPOT_BLUE`.
    """
    folder.mkdir(parents=True)
    for image, pixels in enumerate(paint([Shot(lesion=image in decoys) for image in range(images)])):
        pixels = np.pad(pixels, ((0, 0), (MARGIN, SIDE // 8), (0, 0)))
        if image in spots:
            pixels[SPOT[1] : SPOT[3], SPOT[0] : SPOT[2], 2] = (blue or {}).get(image, SPOT_BLUE)
        Image.fromarray(pixels).save(folder / f"{image}.png", compress_level=1)
    return folder
