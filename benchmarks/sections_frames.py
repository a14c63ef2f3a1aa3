"""Exams made of real frames: the three key-frame exams, and long ones assembled from `val` frames."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sections_simulator import Organs, seeded

from villus.labels import LabelTable, read_labels
from villus.models import Floats, Model, activate, embed_stills, look_at_stills
from villus.sections import Evidence, OrganLooks, evidence_from, find_sections, organ_candidates
from villus.vocabulary import ORGANS


def _labelled(data: Path) -> tuple[LabelTable, Organs]:
    table = read_labels(data / "labels.csv", ["organ"])
    values = table.tasks["organ"].over(ORGANS).values
    return table, np.where(values.max(axis=1) == 1, values.argmax(axis=1), -1).astype(np.int8)


def key_frame_exams(data: Path, model: Model) -> tuple[LabelTable, list[tuple[str, Organs, Evidence]]]:
    """Their table, and each one's name, labels and first pass."""
    table, organ = _labelled(data)
    names = sorted(group for group in set(table.groups) if group.startswith("exam-"))
    exams = []
    for name in names:
        own = table.groups == name
        exams.append((name, organ[own], evidence_from(model, embed_stills(model, table.take(own).files()))))
    return table.take(np.isin(table.groups, names)), exams


def assembled(
    exams: dict[str, Organs], data: Path, model: Model, cache: Path, *, quick: bool, leaning: bool = False
) -> Iterator[tuple[Organs, Evidence]]:
    """The model's scores for `val` frames, laid along each exam's organs. `val` has no entrance.

    Unless `quick`, the second look has its say on as few images as in `analyze`. With `leaning`, the first
    pass alone is made to favour the stomach and the colon, by 4 to 7 logits each, as it might on another camera.
    """
    table, organ = _labelled(data)
    wanted = (table.split == "val") & (organ > 0)
    files, file = table.take(wanted).files(), cache / f"sections-val-{model.hash[:16]}.npz"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(file, features=embed_stills(model, files), organs=look_at_stills(model, files).organs)
    features, said = np.load(file).values()
    first, unfamiliar = model.score(features)["organ"], model.unfamiliar(features)
    for name, truth in exams.items():
        truth = truth[truth > 0]
        rows = _walk(truth, organ[wanted], seeded(name, "assembled"))

        def evidence(scores: Floats, rows: NDArray[np.intp] = rows) -> Evidence:
            known = evidence_from(
                model, features[rows], scored={"organ": scores}, unfamiliar=unfamiliar[rows]
            )
            return replace(known, features=None, resting=np.r_[False, np.diff(rows) == 0])

        scores = first[rows]
        if leaning:
            lean = seeded(name, "lean").uniform(4, 7, 4) * np.isin(
                model.tasks["organ"].classes, ("stomach", "colon")
            )
            scores = activate(np.log(scores + 1e-9) + lean, multi_label=False)
        if not quick:
            images = organ_candidates(find_sections(evidence(scores)), ~unfamiliar[rows])
            scores = OrganLooks(images, said[rows[images]], "").applied_to(
                model.tasks["organ"], scores, features[rows]
            )
        yield truth, evidence(scores)


def _walk(truth: Organs, organs: Organs, rng: Generator) -> NDArray[np.intp]:
    """For each image, one of the frames whose `organs` are given.

    Neighbouring frames of one patient follow each other, so that errors come in runs, and one view in 500
    is held for up to 600 images, as when a capsule rests.
    """
    rows = np.empty(len(truth), np.intp)
    for organ in np.unique(truth):
        pool, count = np.flatnonzero(organs == organ), np.count_nonzero(truth == organ)
        steps = np.where(rng.random(count) < 0.02, rng.integers(len(pool), size=count), 1)
        holds = np.where(rng.random(count) < 0.002, rng.integers(50, 600, count), 1)
        walk = (rng.integers(len(pool)) + np.cumsum(steps)) % len(pool)
        rows[truth == organ] = pool[walk.repeat(holds)[:count]]
    return rows
