"""Build a model like the bundled one: python recipe/rebuild.py DATA WORK [--install]

Trains the held-out model on the `train` patients and measures it on `val`. The shipped model continues both
networks on all patients. Run it again to resume. It downloads two backbones from huggingface.co.
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

from assembling import held_out_model, shipped_model
from frames import build_tables
from looks import second_looks

import villus
from villus.cli.console import progress_bars
from villus.labels import LabelTable
from villus.models import Model
from villus.models.model import BUNDLED
from villus.progress import Progress
from villus.training.settings import SECOND_LOOK, Settings

NAME = "villus-6"
"""A rebuild gives other weights than those of the bundled villus-5, so it takes the next name."""
FIRST_PASS = Settings(epochs=22, batch_size=64, precision="int8", second_look=False, teacher=SECOND_LOOK)
CONTINUED = replace(FIRST_PASS, epochs=3, teacher=None)


def first_passes(table: LabelTable, work: Path, progress: Progress) -> tuple[Model, Model]:
    """The one that lacks the `val` patients, and that one continued on all."""
    network, continued = work / "network", work / "continued"
    if not network.exists():
        villus.train(table, out=network, arch="villus-lean", settings=FIRST_PASS, progress=progress)
    if not continued.exists():
        everyone = table.with_split(["train"] * len(table))
        villus.train(everyone, out=continued, start=network, settings=CONTINUED, progress=progress)
    return villus.load_model(network), villus.load_model(continued)


def rebuild(data: Path, work: Path, progress: Progress) -> None:
    build_tables(data, work)
    table, runs = villus.read_labels(work / "labels.csv").labelled(), villus.read_labels(work / "runs.csv")
    real = table.columns["device"] != ""
    stills = table.take(real & (table.columns["frame"] == ""))
    held_out = work / "held-out"
    network, continued = first_passes(table, work, progress)
    if not (work / NAME).exists():
        one, every = second_looks(table, work, progress)
        if not held_out.exists():
            held_out_model(network, one, table, real, runs.take(runs.split == "val"), held_out)
        shipped_model(villus.load_model(held_out), continued, every, table, real, work / NAME)
    for name, frames in (("stills", stills), ("runs", runs)):
        for quick in (False, True):
            out = work / "evaluation" / (f"{name}-quick" if quick else name)
            if not out.exists():
                villus.evaluate(held_out, frames, out=out, quick=quick, progress=progress)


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
