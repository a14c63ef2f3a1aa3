"""Lesions met with the few second looks of a whole exam: python benchmarks/lesions.py WORK

WORK is the recipe's. The exam is assembled: each `val` patient's frames in order, once, and then their frames with
no finding, again and again, up to 57,600. Those compete with the lesions for the looks, as a real exam's do.
"""

import argparse
from pathlib import Path

import numpy as np

import villus
from villus.evaluation.figures import Scored
from villus.evaluation.lesions import in_order, judge, lesion_figures
from villus.models import score_stills

FRAMES = 57_600
APART = 10**7  # In frame numbers, so that no lesion runs on into the next patient.


def measure(scored: Scored) -> str:
    table = scored.table
    labels = table.tasks["findings"]
    exams = [in_order(table, np.flatnonzero(table.groups == one)) for one in sorted(set(table.groups))]
    once = np.concatenate([rows for rows, _ in exams])
    frames = np.concatenate([numbers + APART * place for place, (_, numbers) in enumerate(exams)])
    rows = np.r_[once, np.resize(once[labels.clean[once]], FRAMES - len(once))]
    episodes = scored.episodes(rows)
    outcome = judge(episodes, labels.take(rows), np.pad(frames, (0, FRAMES - len(once))))
    return f"{lesion_figures([outcome])}, of {len(episodes)} episodes"


def main(work: Path) -> None:
    model, table = villus.load_model(work / "held-out"), villus.read_labels(work / "runs.csv")
    table = table.take(table.split == "val")
    features = np.empty((len(table), model.record.features), np.float16)
    for name, quick in (("Both networks", False), ("--quick", True)):
        stills = score_stills(model, table.files(), quick=quick, strict=True, features=features)
        print(f"{name}: {measure(Scored(model, table, stills, features))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    main(**vars(parser.parse_args()))
