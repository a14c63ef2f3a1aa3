"""How many examples does a new event need? python benchmarks/teaching_events.py DATA --model MODEL

First, SEE-AI classes that are in none of our tasks, from so many frames. In our frames they only ever appear
beside another lesion, so the frames that they must be told from show a lesion too. Then the lesions of `runs/`
as new events, from so many patients. The second look's frozen features have seen no capsule frame, so "alone"
is fair on any patient. The other figures are fair only if the first pass was never told of the class.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

import villus
from villus.cores import ordered_map
from villus.labels import Labels
from villus.models import Floats, Looks, Model, embed_stills, look_at_stills
from villus.tables import read_table
from villus.teaching.examples import Examples, spaced
from villus.teaching.memory import Memory
from villus.teaching.new_classes import fit_new_class

CLASSES = {"lymph follicle": (5, 20, 100), "stenosis": (5, 20), "SMT": (5,)}
DRAWS = 10
OF_A_PATIENT = 25  # Frames of each of their labels.
LEFT_OUT = 3  # Patients with the lesion, and twice as many without.

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Frames:
    features: Floats
    looks: Looks
    groups: NDArray[np.object_]

    def examples(self, rows: Rows, shows: NDArray[np.bool_]) -> Examples:
        labels, groups = Labels(("event",), True, shows[rows, None].astype(np.int8)), self.groups[rows]
        return Examples(
            self.features[rows], labels, groups, groups, np.ones(len(rows), bool), self.looks.take(rows)
        )

    def aucs(
        self, taught: Rows, tested: Rows, shows: NDArray[np.bool_], memory: Memory
    ) -> tuple[float, float]:
        """Of the first pass, and after the second look."""
        first, final = fit_new_class(self.examples(taught, shows), 0, None, memory)
        assert final
        test = self.examples(tested, shows)
        scores = first.logits(test.features), final.logits(test.described()[1])
        return roc_auc_score(shows[tested], scores[0][:, 0]), roc_auc_score(shows[tested], scores[1][:, 0])

    def alone(self, taught: Rows, tested: Rows, shows: NDArray[np.bool_], memory: Memory) -> float:
        """With nothing of the first pass."""
        blind = replace(self, features=0 * self.features[:, :1])
        return blind.aucs(taught, tested, shows, replace(memory, features=0 * memory.features[:, :1]))[1]


def spread(scores: Sequence[float]) -> str:
    return f"{np.mean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})"


def by_examples(data: Path, model: Model) -> None:
    table, provenance = (
        villus.read_labels(data / "labels.csv"),
        read_table(data / "provenance.csv", "path").cells,
    )
    theirs = dict(zip(provenance["path"], provenance["source_labels"], strict=True))
    table = table.take(np.array(["seeai" in path and bool(theirs[path]) for path in table.paths]))
    rare = np.array([any(name in theirs[path].split("|") for name in CLASSES) for path in table.paths])
    table = table.take(rare | (table.split == "val") | (np.arange(len(table)) % 20 == 0))
    features = embed_stills(model, table.files()).astype(np.float32)
    frames, memory = Frames(features, look_at_stills(model, table.files()), table.groups), Memory.of(model)
    val, rng = table.split == "val", np.random.default_rng(0)
    for name, sizes in CLASSES.items():
        shows = np.array([name in theirs[path].split("|") for path in table.paths])
        for size in sizes:
            scores = []
            for _ in range(DRAWS):
                rows = np.concatenate(
                    [rng.choice(np.flatnonzero(side & ~val), size, False) for side in (shows, ~shows)]
                )
                trial = rows, np.flatnonzero(val), shows, memory
                scores.append((*frames.aucs(*trial), frames.alone(*trial)))
            first, final, alone = map(spread, zip(*scores, strict=True))
            print(
                f"{name}, {size} examples, on {(shows & val).sum()} of {val.sum()} frames: first pass {first}, "
                f"after the second look {final}, its features alone {alone}",
                flush=True,
            )


def by_patients(data: Path, model: Model) -> None:
    runs = read_table(data / "runs.csv", "group").cells
    groups, labels, looks, kept = np.array(runs["group"], object), np.array(runs["findings"]), [], []
    for group in dict.fromkeys(groups):
        own = np.flatnonzero(groups == group)
        kinds = (np.flatnonzero(labels[own] == label) for label in ("none", "erosion_ulcer"))
        numbers = np.sort(np.concatenate([spaced(kind, OF_A_PATIENT) for kind in kinds]))
        with villus.open_exam(data / "runs" / f"{group}.mp4") as exam:
            views = [exam.view(frame, model.record.second_look.side) for frame in numbers.tolist()]
        looks += ordered_map(model.second_look.look, views)
        kept += own[numbers].tolist()
    groups, shows = groups[kept], labels[kept] != "none"
    frames = Frames(np.zeros((len(kept), 1), np.float32), Looks.join(looks, looks[0].logits.shape[1]), groups)
    memory, rng = (
        Memory(frames.features[:0]),
        np.random.default_rng(0),
    )  # It would hold frames of these patients.
    ill, well = sorted(set(groups[shows])), sorted(set(groups) - set(groups[shows]))
    scores = []
    for _ in range(4 * DRAWS):
        with_it, without = rng.permutation(ill), rng.permutation(well)
        tested = np.flatnonzero(np.isin(groups, [*with_it[-LEFT_OUT:], *without[-2 * LEFT_OUT :]]))
        pairs = range(1, len(ill) - LEFT_OUT + 1)
        reviews = (np.flatnonzero(np.isin(groups, [*with_it[:count], *without[:count]])) for count in pairs)
        scores.append([frames.alone(rows, tested, shows, memory) for rows in reviews])
    for count, column in enumerate(np.transpose(scores), 1):
        print(
            f"Erosion or ulcer, {count} patients with it and {count} without: AUC {column.mean():.3f}, {spread(column)}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="bundled")
    options = parser.parse_args()
    by_examples(options.data.resolve(), villus.load_model(options.model))
    by_patients(options.data.resolve(), villus.load_model(options.model))
