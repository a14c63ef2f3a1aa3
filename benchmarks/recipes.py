"""The published recipes, and decoding alone, on one video: python benchmarks/recipes.py VIDEO RECIPE

Prints frames a second. Each is written as a researcher would: OpenCV feeds batches to eager PyTorch, on all
cores. Only the steady loop is timed, without start-up, and weights are random, which costs the same.
"""

import io
import os
import sys
import time
from collections.abc import Callable

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import av
import cv2
import numpy as np

from villus.cores import usable_cores

BATCH = 32
SAMPLES = {
    "decode": 12_000,
    "mobilenet_v3_small": 1920,
    "mobilenet_v3_small_onnx": 1920,
    "segui_rgb": 192,
    "resnet50": 64,
}


def decode_alone(video: str) -> float:
    with av.open(video) as container:
        container.streams.video[0].thread_type = "AUTO"
        start = time.perf_counter()
        count = sum(1 for _ in zip(range(SAMPLES["decode"]), container.decode(video=0), strict=False))
        return count / (time.perf_counter() - start)


def network(recipe: str) -> Callable[[np.ndarray], object]:
    import torch
    import torchvision
    from torch import nn

    torch.set_num_threads(usable_cores())
    if recipe == "segui_rgb":
        stages = ((3, 25, 4), (64, 5, 2), (64, 3, 2))
        layers = [
            layer
            for channels, size, pool in stages
            for layer in (
                nn.Conv2d(channels, 64, size, padding="same"),
                nn.ReLU(),
                nn.MaxPool2d(pool, ceil_mode=True),
                nn.LocalResponseNorm(5),
            )
        ]
        model = nn.Sequential(
            *layers,
            nn.Flatten(),
            nn.Linear(3136, 512),
            nn.ReLU(),
            nn.Linear(512, 512),
            nn.ReLU(),
            nn.Linear(512, 6),
        )
    else:
        model = torchvision.models.get_model(recipe.removesuffix("_onnx"), num_classes=4)
    model.eval()
    if not recipe.endswith("_onnx"):
        return torch.inference_mode()(
            lambda batch: model((torch.from_numpy(batch).permute(0, 3, 1, 2) / 255 - 0.45) / 0.22)
        )
    import onnxruntime

    graph = io.BytesIO()
    torch.onnx.export(model, (torch.zeros(BATCH, 3, 224, 224),), input_names=["x"], verbose=False).save(graph)
    session = onnxruntime.InferenceSession(graph.getvalue())
    return lambda batch: session.run(
        None, {"x": (batch.transpose(0, 3, 1, 2).astype(np.float32, order="C") - 115) / 56}
    )


def published(video: str, recipe: str) -> float:
    score, capture = network(recipe), cv2.VideoCapture(video)
    side, rim = (128, 14) if recipe == "segui_rgb" else (224, 0)

    def step() -> None:
        frames = [
            cv2.cvtColor(cv2.resize(capture.read()[1], (side, side)), cv2.COLOR_BGR2RGB) for _ in range(BATCH)
        ]
        score(np.stack([frame[rim : side - rim, rim : side - rim] for frame in frames]))

    step()
    start = time.perf_counter()
    for _ in range(SAMPLES[recipe] // BATCH):
        step()
    return SAMPLES[recipe] / (time.perf_counter() - start)


if __name__ == "__main__":
    video, recipe = sys.argv[1:]
    print(decode_alone(video) if recipe == "decode" else published(video, recipe))
