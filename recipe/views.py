"""The views that both networks learn from: frames with grafts and another capsule's look, made once and kept.

A GPU learns far faster than its host can change frames, so each view serves many times, turned and mirrored.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from villus.cores import usable_cores
from villus.files import creating_folder
from villus.labels import LabelTable
from villus.training.batches import Batches, chances
from villus.training.lesions import Frames
from villus.training.locating import as_shown, stack_spots

SIDE = 224
_AT_ONCE, _UNCHANGED = 64, 16
_MOST_BOXES = 5

Views = dict[str, Tensor]
"""A row for each view in `pixels`, `spots`, `rows` (of the table) and each task's labels, and perhaps in a
teacher's answers. Whatever has four axes, but for the pixels, is a map over the view."""


def make_views(table: LabelTable, count: int, folder: Path, seed: int = 0) -> None:
    """Write about `count` views, unless they are there. A quarter are frames as they are."""
    if folder.exists():
        return
    steps = -(-count // _AT_ONCE)
    shapes = {
        "pixels": (np.uint8, SIDE, SIDE, 3),
        "spots": (np.float32, _MOST_BOXES, 5),
        "rows": (np.int64,),
    } | {task: (np.int8, len(labels.classes)) for task, labels in table.tasks.items()}
    with creating_folder(folder) as scratch:
        for name, (kind, *shape) in shapes.items():
            np.lib.format.open_memmap(scratch / f"{name}.npy", "w+", kind, (steps * _AT_ONCE, *shape))
        edges = np.linspace(0, steps, usable_cores() + 1, dtype=int).tolist()
        with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as pool:
            list(pool.map(partial(_write, table, scratch, seed), edges[:-1], edges[1:]))


def _write(table: LabelTable, folder: Path, seed: int, start: int, stop: int) -> None:
    cv2.setNumThreads(1)
    arrays = {path.stem: np.load(path, "r+") for path in folder.glob("*.npy")}
    batches, plain = Batches(table, chances(table), SIDE, _AT_ONCE, "capsule", seed), Frames(table, SIDE)
    for step, (rows, frames) in enumerate(batches.between(start, stop, threads=1), start):
        frames[:_UNCHANGED] = map(plain.load, rows[:_UNCHANGED])
        made = {task: labels.values[rows] for task, labels in table.tasks.items()}
        made["findings"], made["rows"] = as_shown(made["findings"], frames), rows
        made["pixels"] = np.stack([frame.view for frame in frames])
        made["spots"] = stack_spots([frame.spots for frame in frames], _MOST_BOXES).numpy()
        for name, values in made.items():
            arrays[name][step * _AT_ONCE : (step + 1) * _AT_ONCE] = values


def load_views(folder: Path, device: torch.device) -> Views:
    """A CPU leaves them on disk."""
    return {path.stem: torch.from_numpy(np.load(path, "c")).to(device) for path in folder.glob("*.npy")}


def draw(views: Views, chosen: Tensor) -> Views:
    """These views, each in one of the square's eight symmetries, with the pixels as (views, 3, side, side)."""
    batch = {name: values[chosen] for name, values in views.items()}
    batch["pixels"] = batch["pixels"].permute(0, 3, 1, 2)
    across, down, swap = torch.rand(3, len(chosen), 1, 1, 1, device=chosen.device) < 0.5
    for name, maps in batch.items():
        if maps.ndim == 4:
            maps = maps.flip(3).where(across, maps)
            maps = maps.flip(2).where(down, maps)
            batch[name] = maps.transpose(2, 3).where(swap, maps)
    places, centres, halves = batch["spots"].split((1, 2, 2), dim=2)
    centres = (1 - centres).where(torch.cat([across, down], dim=2)[..., 0], centres)
    centres, halves = (pairs.flip(2).where(swap[..., 0], pairs) for pairs in (centres, halves))
    return batch | {"spots": torch.cat([places, centres, halves], dim=2)}
