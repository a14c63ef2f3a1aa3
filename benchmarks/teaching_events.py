"""How many examples does a new class need? python benchmarks/teaching_events.py DATA

First, SEE-AI classes from so many frames, with and without boxes. In our frames they only ever appear beside
another lesion, so the frames that they must be told from show a lesion too. Then the erosions and ulcers of
`runs/`, from so many patients. Only the second look's backbone takes part. The bundled one was tuned on these
very lesions, so the untuned one stands in for it. Last, both learn veins, which no network was told of.

`follicle_boxes.csv` is model-labelled: on every third `train` frame in which the clinicians named a lymph
follicle, of the first 108, a box of 28 pixels on each follicle that could be made out.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

import villus
from villus.cores import ordered_map
from villus.imaging import find_field, read_image
from villus.labels import Labels, LabelTable
from villus.labels.boxes import Box
from villus.models import Looks, Model, save_model
from villus.models.record import PATCHES_FILE, TRUNK_FILE
from villus.models.second_look import pool_patches
from villus.tables import read_table
from villus.teaching.examples import Examples, spaced
from villus.teaching.memory import Memory
from villus.teaching.new_classes import fit_boxed_class, fit_new_class
from villus.teaching.spots import CloseUp, seek
from villus.training.patches import UNTUNED_FILE

CLASSES = {"lymph follicle": (20, 100), "stenosis": (5, 20)}
DRAWS = 10
OF_A_PATIENT = 20  # Frames with the lesion, and as many normal ones.
LEFT_OUT = 3  # Patients with the lesion, and twice as many without.
NEW = "new"

Rows = NDArray[np.int64]
Marks = NDArray[np.bool_]


@dataclass(frozen=True)
class Frames:
    close_ups: list[CloseUp]
    groups: NDArray[np.object_]
    pooled: NDArray[np.float16]

    @classmethod
    def of(cls, close_ups: list[CloseUp], groups: NDArray[np.object_]) -> "Frames":
        return cls(
            close_ups, groups, np.vstack([pool_patches(one.patches[None].astype("f4")) for one in close_ups])
        )

    def examples(self, rows: Rows, shows: Marks) -> Examples:
        """With a first pass that sees nothing."""
        labels, groups = Labels((NEW,), True, shows[rows, None].astype(np.int8)), self.groups[rows]
        nothing, close_ups = np.zeros((len(rows), 1), np.float32), [self.close_ups[row] for row in rows]
        looks = Looks(nothing, nothing, self.pooled[rows])
        return Examples(nothing, labels, groups, groups, np.ones(len(rows), bool), looks, close_ups)

    def auc(self, taught: Rows, tested: Sequence[Rows], shows: Marks, *, boxes: bool) -> list[float]:
        examples, tests = self.examples(taught, shows), [self.examples(rows, shows) for rows in tested]
        if boxes:
            spot, _ = fit_boxed_class(examples, 0, None)
            scores = [seek(spot, test.close_ups) for test in tests]
        else:
            _, head = fit_new_class(examples, 0, None, Memory(examples.features[:0]))
            scores = [head.logits(test.described()[1]) for test in tests]
        return [roc_auc_score(shows[rows], score[:, 0]) for rows, score in zip(tested, scores, strict=True)]


def spread(scores: Sequence[float]) -> str:
    return f"{np.mean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})"


def boxes_in(path: Path) -> dict[str, list[Box]]:
    cells, boxes = read_table(path, "path").cells, defaultdict(list)
    for row, name in enumerate(cells["path"]):
        boxes[name].append(Box(NEW, *(float(cells[edge][row]) for edge in Box._fields[1:])))
    return boxes


def see_ai_lesions(data: Path) -> tuple[LabelTable, dict[str, str]]:
    """Their frames, and SEE-AI's own labels for each path."""
    table, provenance = (
        villus.read_labels(data / "labels.csv"),
        read_table(data / "provenance.csv", "path").cells,
    )
    theirs = dict(zip(provenance["path"], provenance["source_labels"], strict=True))
    return table.take(np.array(["seeai" in path and bool(theirs[path]) for path in table.paths])), theirs


def frames_of(table: LabelTable, model: Model, boxes: dict[str, list[Box]]) -> Frames:
    def close_up(row: int) -> CloseUp:
        lens = find_field([image := read_image(table.file(row))])
        view = lens.view(image, model.record.second_look.side)
        return CloseUp.of(model, view, lens, boxes.get(table.paths[row], ()))

    return Frames.of(list(ordered_map(close_up, range(len(table)))), table.groups)


def veins(data: Path, models: dict[str, Model]) -> None:
    """Taught from the block of frames that has most of them, and measured on the other blocks that have any."""
    table, theirs = see_ai_lesions(data)
    shows = np.array(["vein" in theirs[path].split("|") for path in table.paths])
    blocks, counts = np.unique(table.groups[shows], return_counts=True)
    kept = np.isin(table.groups, blocks)
    table, shows = table.take(kept), shows[kept]
    taught = table.groups == blocks[counts.argmax()]
    for name, model in models.items():
        frames, rng, scores = frames_of(table, model, {}), np.random.default_rng(0), []
        for _ in range(DRAWS):
            rows = [
                rng.choice(np.flatnonzero(taught & kind), OF_A_PATIENT, False) for kind in (shows, ~shows)
            ]
            scores += frames.auc(np.concatenate(rows), [np.flatnonzero(~taught)], shows, boxes=False)
        print(f"veins, {name}: AUC {spread(scores)} on {shows[~taught].sum()} of {(~taught).sum()} frames")


def by_examples(data: Path, model: Model) -> None:
    table, theirs = see_ai_lesions(data)
    rare = np.array([any(name in theirs[path].split("|") for name in CLASSES) for path in table.paths])
    table = table.take(rare | (table.split == "val") | (np.arange(len(table)) % 12 == 0))
    boxes = boxes_in(Path(__file__).with_name("follicle_boxes.csv"))
    frames = frames_of(table, model, boxes)
    val, boxed = table.split == "val", np.array([path in boxes for path in table.paths])
    rng, near = np.random.default_rng(0), np.isin(table.groups, table.groups[boxed])
    trials = [(name, size, False) for name, sizes in CLASSES.items() for size in sizes]
    for name, size, with_boxes in [("lymph follicle", 5, True), ("lymph follicle", 20, True), *trials]:
        shows = np.array([name in theirs[path].split("|") for path in table.paths])
        pools = (boxed, near & ~shows) if with_boxes else (shows & ~val, ~shows & ~val)
        tested = [np.flatnonzero(rows) for rows in ((val, ~val & ~near) if with_boxes else (val,))]
        draws = (
            np.concatenate([rng.choice(np.flatnonzero(pool), size, False) for pool in pools])
            for _ in range(DRAWS)
        )
        scores = np.transpose([frames.auc(rows, tested, shows, boxes=with_boxes) for rows in draws])
        for rows, column in zip(tested, scores, strict=True):
            where = f"{shows[rows].sum()} of {len(rows)} {table.split[rows[0]]} frames"
            print(f"{name}, {size} examples, boxes {with_boxes}: AUC {spread(column)} on {where}", flush=True)


def by_patients(data: Path, model: Model) -> None:
    runs, boxes = read_table(data / "runs.csv", "group").cells, boxes_in(data / "boxes.csv")
    groups, labels, close_ups, kept = np.array(runs["group"], object), np.array(runs["findings"]), [], []
    paths = [
        f"frames/kvasir/{group}_{frame}.jpg"
        for group, frame in zip(groups, runs["source_frame"], strict=True)
    ]
    for group in dict.fromkeys(groups):
        own = np.flatnonzero(groups == group)
        kinds = labels[own] == "none", (labels[own] == "erosion_ulcer") & [paths[row] in boxes for row in own]
        with villus.open_exam(data / "runs" / f"{group}.mp4") as exam:
            for frame in np.sort(
                np.concatenate([spaced(np.flatnonzero(kind), OF_A_PATIENT) for kind in kinds])
            ):
                view = exam.view(int(frame), model.record.second_look.side)
                close_ups.append(CloseUp.of(model, view, exam.field, boxes.get(paths[own[frame]], ())))
                kept.append(own[frame])
    groups, shows, rng = groups[kept], labels[kept] != "none", np.random.default_rng(0)
    frames, ill, well = (
        Frames.of(close_ups, groups),
        sorted(set(groups[shows])),
        sorted(set(groups) - set(groups[shows])),
    )
    scores = defaultdict(list)
    for _ in range(DRAWS):
        with_it, without = rng.permutation(ill), rng.permutation(well)
        tested = np.flatnonzero(np.isin(groups, [*with_it[-LEFT_OUT:], *without[-2 * LEFT_OUT :]]))
        for count in range(1, len(ill) - LEFT_OUT + 1):
            rows = np.flatnonzero(np.isin(groups, [*with_it[:count], *without[:count]]))
            for with_boxes in (True, False):
                scores[with_boxes, count] += frames.auc(rows, [tested], shows, boxes=with_boxes)
    for (with_boxes, count), column in sorted(scores.items()):
        print(f"{count} of {len(ill)} patients, boxes {with_boxes}: {np.mean(column):.3f}, {spread(column)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data, tuned = parser.parse_args().data.resolve(), villus.load_model()
    with tempfile.TemporaryDirectory() as scratch:
        files = tuned.second_look_files() | {
            TRUNK_FILE: tuned.folder / TRUNK_FILE,
            PATCHES_FILE: UNTUNED_FILE,
        }
        untuned = save_model(Path(scratch, "untuned"), tuned.record, tuned.heads, files)
        by_examples(data, untuned)
        by_patients(data, untuned)
        veins(data, {"untuned": untuned, "tuned": tuned})
