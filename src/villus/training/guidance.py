"""Guesses for what the table leaves unlabelled, from a large frozen teacher or from the model continued from.

They are kept in files, so that memory does not grow with the table, and a resumed run finds them again.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from villus.files import replacing
from villus.labels import Labels, LabelTable
from villus.models import Floats, Head, Model
from villus.progress import Progress
from villus.teaching.regression import balance, fit_head, soft_targets
from villus.training.batches import plain_views
from villus.training.networks import create_backbone
from villus.training.patches import Backbone, mean_patches

TEACHER_SIDE = 196
_AT_ONCE = 500
_MOST_TO_FIT = 30_000
_TEACHER_PENALTY = 0.03  # For each labelled frame.

Features = NDArray[np.float16]


@dataclass(frozen=True)
class Guide:
    """Frozen features of every training row, and heads that read them, with their classes."""

    features: Features
    heads: dict[str, tuple[Head, tuple[str, ...]]] = field(default_factory=dict)

    def guess(self, task: str, labels: Labels, rows: NDArray[np.int64]) -> Floats:
        """Probabilities over the classes of `labels`; NaN for those this guide knows nothing of."""
        guesses = np.full((len(rows), len(labels.classes)), np.nan, np.float32)
        if task in self.heads:
            head, classes = self.heads[task]
            guesses[:, [labels.classes.index(name) for name in classes]] = head.probabilities(
                self.features[rows]
            )
        return guesses


def guide_from_model(model: Model, table: LabelTable, work: Path, progress: Progress) -> Guide:
    """What `model` says now, so that training does not erase the heads that the table cannot teach."""
    batches = (model.embed(views) for views in plain_views(table, model.side))
    features = _stored(work, model.hash, table, batches, progress)
    return Guide(features, {task: (head, model.tasks[task].classes) for task, head in model.heads.items()})


def guide_from_teacher(
    name: str, table: LabelTable, work: Path, device: torch.device, progress: Progress
) -> Guide:
    """`name` is a timm model's."""
    return _with_heads(_stored(work, name, table, teacher_features(name, table, device), progress), table)


def guide_from_backbone(backbone: Backbone, table: LabelTable, work: Path, progress: Progress) -> Guide:
    """The second look's backbone as the teacher. Its patches stay in its cache, for the second look to learn from."""
    parts = (table.take(rows) for rows in np.array_split(np.arange(len(table)), len(table) // _AT_ONCE + 1))
    batches = (mean_patches(backbone.describe_table(part)) for part in parts)
    return _with_heads(_stored(work, backbone.hash, table, batches, progress), table)


def _with_heads(features: Features, table: LabelTable) -> Guide:
    heads = {}
    for task, labels in table.tasks.items():
        rows = np.flatnonzero(labels.known)
        rows = rows[:: len(rows) // _MOST_TO_FIT + 1]
        shown = tuple(
            name for name, seen in zip(labels.classes, (labels.values == 1).any(0), strict=True) if seen
        )
        if shown:
            targets = soft_targets(labels.take(rows).over(shown))
            weights = np.float32(1) * ~np.isnan(targets) if labels.multi_label else balance(targets, False)
            penalty = _TEACHER_PENALTY * len(rows)
            head = fit_head(features[rows], targets, weights, multi_label=labels.multi_label, penalty=penalty)
            heads[task] = (head, shown)
    return Guide(features, heads)


def teacher_features(name: str, table: LabelTable, device: torch.device) -> Iterator[Features]:
    teacher = create_backbone(name, TEACHER_SIDE, "hub", num_classes=0).eval().to(device)
    mean, std = (torch.tensor(teacher.pretrained_cfg[key], device=device) for key in ("mean", "std"))
    for views in plain_views(table, TEACHER_SIDE, size=8 if device.type == "cpu" else 128):
        with torch.inference_mode():
            pixels = (torch.from_numpy(views).to(device) / 255 - mean) / std
            last = teacher.forward_features(pixels.permute(0, 3, 1, 2))
            features = teacher.forward_head(last, pre_logits=True)
            if last.ndim == 3:  # A transformer's patches know things that its class token does not.
                features = torch.cat(
                    [features, last[:, getattr(teacher, "num_prefix_tokens", 0) :].mean(1)], 1
                )
        yield features.cpu().numpy().astype(np.float16)


def features_file(work: Path, maker: str, paths: Sequence[str]) -> Path:
    return work / f"features-{hashlib.sha256(chr(0).join([maker, *paths]).encode()).hexdigest()[:16]}.f16"


def _stored(
    work: Path, maker: str, table: LabelTable, batches: Iterable[Features], progress: Progress
) -> Features:
    path = features_file(work, maker, list(table.paths))
    if not path.exists():
        done = 0
        with replacing(path) as scratch, scratch.open("wb") as file:
            for features in batches:
                file.write(features.tobytes())
                done += len(features)
                progress("Asking the guide", done, len(table))
    return np.memmap(path, np.float16, "r").reshape(len(table), -1)
