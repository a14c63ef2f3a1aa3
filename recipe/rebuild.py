"""Build a model like the bundled one: python recipe/rebuild.py DATA WORK [--install]

Trains the held-out model on the `train` patients and measures it on `val`. The shipped model continues both
networks on all patients. Run it again to resume. It downloads two backbones from huggingface.co.
"""

import argparse
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import torch
from assembling import held_out_model, shipped_model
from frames import build_tables
from looks import second_looks

import villus
from villus.cli.console import progress_bars
from villus.cores import usable_cores
from villus.labels import LabelTable
from villus.models.model import BUNDLED
from villus.progress import Progress
from villus.training.settings import SECOND_LOOK, Settings

NAME = "villus-6"
FIRST_PASS = Settings(epochs=22, batch_size=64, precision="int8", second_look=False, teacher=SECOND_LOOK)
CONTINUED = replace(FIRST_PASS, epochs=3, teacher=None)


def first_passes(table: LabelTable, network: Path, continued: Path) -> None:
    """The one that lacks the `val` patients, and that one continued on all."""
    torch.set_num_threads(1)
    with progress_bars(log=True) as progress:
        if not network.exists():
            villus.train(table, out=network, arch="villus-lean", settings=FIRST_PASS, progress=progress)
        if not continued.exists():
            everyone = table.with_split(["train"] * len(table))
            villus.train(everyone, out=continued, start=network, settings=CONTINUED, progress=progress)


def both_models(table: LabelTable, runs: LabelTable, work: Path, progress: Progress) -> None:
    """The first pass is too small to gain from a second core, so it trains beside the second look."""
    network, continued, held_out = work / "network", work / "continued", work / "held-out"
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        first = pool.submit(first_passes, table, network, continued)

        def share_cores(step: str, done: int, total: int | None) -> None:
            if first.done():
                first.result()  # Its failure should not wait for hours of tuning.
            torch.set_num_threads(max(1, usable_cores() - first.running()))
            progress(step, done, total)

        one, every = second_looks(table, work, share_cores)
        first.result()
    real = table.columns["device"] != ""
    if not held_out.exists():
        held_out_model(villus.load_model(network), one, table, real, runs.take(runs.split == "val"), held_out)
    shipped_model(villus.load_model(held_out), villus.load_model(continued), every, table, real, work / NAME)


def rebuild(data: Path, work: Path, progress: Progress) -> None:
    build_tables(data, work)
    table, runs = villus.read_labels(work / "labels.csv").labelled(), villus.read_labels(work / "runs.csv")
    if not (work / NAME).exists():
        both_models(table, runs, work, progress)
    stills = table.take((table.columns["device"] != "") & (table.columns["frame"] == ""))
    for name, frames in (("stills", stills), ("runs", runs)):
        for quick in (False, True):
            out = work / "evaluation" / (f"{name}-quick" if quick else name)
            if not out.exists():
                villus.evaluate(work / "held-out", frames, out=out, quick=quick, progress=progress)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds labels.csv, runs.csv, their like, and their images")
    parser.add_argument(
        "work", type=Path, help="gets the tables, 8 GB of features, the models and their figures"
    )
    parser.add_argument("--install", action="store_true", help="then replace the bundled model")
    options = parser.parse_args()
    work = options.work.resolve()
    with progress_bars(log=True) as progress:
        rebuild(options.data.resolve(), work, progress)
    if options.install:
        shutil.copytree(work / NAME, BUNDLED, dirs_exist_ok=True)
    print(f"Shipped model: {work / NAME}")
    print(f"The held-out model's figures: {work / 'evaluation'}")


if __name__ == "__main__":
    main()
