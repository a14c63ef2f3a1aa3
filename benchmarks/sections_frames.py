"""Exams made of real frames: the three key-frame exams, and long ones assembled from `val` frames."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sections_simulator import Organs
from sklearn.linear_model import LogisticRegression

from villus.labels import LabelTable, read_labels
from villus.models import Head, Model, embed_stills
from villus.sections import Evidence, evidence_from
from villus.vocabulary import ORGANS


@dataclass(frozen=True)
class Frames:
    table: LabelTable
    organ: Organs
    features: NDArray[np.float16]


def embed_frames(data: Path, model: Model, cache: Path) -> Frames:
    """The key-frame exams, `val`, and for fitting heads a part of `train` with every rare organ."""
    table = read_labels(data / "labels.csv", ["organ"])
    values = table.tasks["organ"].over(ORGANS).values
    organ = np.where(values.max(axis=1) == 1, values.argmax(axis=1), -1).astype(np.int8)
    wanted = (organ >= 0) & ((table.split == "val") | (organ != 2) | (np.arange(len(table)) % 6 == 0))
    wanted |= np.char.startswith(table.groups.astype(str), "exam-")
    file = cache / f"sections-{model.trunk_hash[:16]}.npy"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(file, embed_stills(model, table.take(wanted).files()))
    return Frames(table.take(wanted), organ[wanted], np.load(file))


def key_frame_exams(frames: Frames, model: Model) -> Iterator[tuple[str, Organs, Evidence]]:
    """Each exam under an organ head that was fitted without it. The trunk stays as it is."""
    for name in sorted(group for group in set(frames.table.groups) if group.startswith("exam-")):
        own = frames.table.groups == name
        rows = ~own & (frames.organ > 0)
        features = frames.features[rows].astype(np.float32)
        centre, scale = features.mean(axis=0), features.std(axis=0) + 1e-3
        fit = LogisticRegression(C=0.01, class_weight="balanced", max_iter=300)
        fit.fit((features - centre) / scale, frames.organ[rows])
        head = Head(fit.coef_ / scale, fit.intercept_ - fit.coef_ @ (centre / scale))
        scores = np.c_[np.zeros(own.sum()), head.probabilities(frames.features[own])]
        yield name, frames.organ[own], replace(evidence_from(model, frames.features[own]), scores=scores)


def assemble(truth: Organs, frames: Frames, rng: Generator) -> NDArray[np.intp]:
    """A row of `frames` for each image, from `val`, which has no entrance.

    Neighbouring frames of one patient follow each other, so that errors come in runs, and one view in 500
    is held for up to 600 images, as when a capsule rests.
    """
    rows = np.empty(len(truth), np.intp)
    for organ in np.unique(truth):
        pool = np.flatnonzero((frames.table.split == "val") & (frames.organ == organ))
        count = np.count_nonzero(truth == organ)
        steps = np.where(rng.random(count) < 0.02, rng.integers(len(pool), size=count), 1)
        holds = np.where(rng.random(count) < 0.002, rng.integers(50, 600, count), 1)
        walk = (rng.integers(len(pool)) + np.cumsum(steps)) % len(pool)
        rows[truth == organ] = pool[walk.repeat(holds)[:count]]
    return rows
