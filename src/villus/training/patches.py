"""The frozen backbone's patches of training frames. It is slow, so each view goes through it once."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from villus.cores import ordered_map
from villus.files import replacing, sha256
from villus.labels import LabelTable
from villus.models import Model
from villus.models.engine import OnnxTrunk
from villus.models.record import PATCHES_FILE
from villus.progress import Progress, silent
from villus.training.lesions import Frame, Frames, Spots

DINOV2 = "vit_small_patch14_dinov2.lvd142m"
UNTUNED_FILE = Path(__file__).with_name("dinov2.onnx")
"""The bundled second look's backbone as it was before it saw any capsule frame."""
DINOV2_SIDE = 224
_LEVELS = 16  # Patches are standardised, and stored as bytes with this many steps to a deviation.


@dataclass(frozen=True)
class Described:
    """One view, as the backbone saw it."""

    file: Path
    spots: Spots


def stack_patches(views: Iterable[Described]) -> Tensor:
    """(views, rows, columns, channels)"""
    return torch.from_numpy(np.stack([np.load(view.file) for view in views])).float().div_(_LEVELS)


@dataclass(frozen=True)
class Backbone:
    """A frozen network that describes each patch of a view."""

    file: Path
    architecture: str
    side: int
    cache: Path
    """Each view's patches go to a file of their own here, named by the backbone and the pixels."""

    @classmethod
    def of(cls, model: Model, cache: Path) -> Self:
        """That of a model with a second look."""
        assert model.record.second_look
        second = model.record.second_look
        return cls(model.second_look_files()[PATCHES_FILE], second.architecture, second.side, cache)

    @classmethod
    def untuned(cls, cache: Path) -> Self:
        """One that knows no patient."""
        return cls(UNTUNED_FILE, DINOV2, DINOV2_SIDE, cache)

    @cached_property
    def hash(self) -> str:
        """Of its file."""
        return sha256(self.file)

    @cached_property
    def _engine(self) -> OnnxTrunk:
        return OnnxTrunk(self.file)

    def describe(self, frames: Iterable[Frame], count: int, progress: Progress = silent) -> list[Described]:
        """The patches of `count` frames."""
        self.cache.mkdir(parents=True, exist_ok=True)
        engine, maker = self._engine, self.hash.encode()

        def one(frame: Frame) -> Described:
            path = self.cache / f"{hashlib.sha256(maker + frame.view.tobytes()).hexdigest()[:32]}.npy"
            if not path.exists():
                patches = engine.run(["patches"], np.ascontiguousarray(frame.view[None]))[0][0]
                with replacing(path) as scratch, scratch.open("wb") as file:
                    np.save(file, (patches * _LEVELS).round().clip(-127, 127).astype(np.int8))
            return Described(path, frame.spots)

        described = []
        for view in ordered_map(one, frames):
            described.append(view)
            progress("Reading frames for the second look", len(described), count)
        return described

    def describe_table(self, table: LabelTable, progress: Progress = silent) -> list[Described]:
        """The patches of each row, unchanged."""
        frames = ordered_map(Frames(table, self.side).load, range(len(table)))
        return self.describe(frames, len(table), progress)


def mean_patches(views: Iterable[Described]) -> NDArray[np.float16]:
    """(views, channels): what each shows as a whole."""
    return np.array(
        [(np.load(view.file) / np.float32(_LEVELS)).mean(axis=(0, 1)) for view in views], np.float16
    )
