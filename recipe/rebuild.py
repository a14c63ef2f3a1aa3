"""Build a model like the bundled one: python recipe/rebuild.py DATA WORK [--install]

Trains the held-out model on the `train` patients and measures it on `val`, then trains the shipped model in the
same way on all patients. Run it again to resume. It downloads three backbones from huggingface.co.
"""

import argparse
import shutil
from pathlib import Path

from assembling import held_out_model, shipped_model
from exporting import first_pass, second_looks
from frames import build_tables
from networks import Trained, trained
from views import make_views

import villus
from villus.cli.console import progress_bars
from villus.labels import LabelTable
from villus.models.model import BUNDLED
from villus.progress import Progress

NAME = "villus-5"
VIEWS = 160_000


def train_on(table: LabelTable, folder: Path, progress: Progress) -> Trained:
    """The views take 24 GB, and are deleted once they have served."""
    views = folder / "views"
    if not (folder / "small.safetensors").exists():
        make_views(table, VIEWS, views)
    networks = trained(table, views, folder, progress)
    shutil.rmtree(views, ignore_errors=True)
    return networks


def rebuild(data: Path, work: Path, progress: Progress) -> None:
    build_tables(data, work)
    table, runs = villus.read_labels(work / "labels.csv").labelled(), villus.read_labels(work / "runs.csv")
    real, held_out = table.columns["device"] != "", work / "held-out"
    stills = table.take(real & (table.columns["frame"] == ""))
    if not (work / NAME).exists():
        some = train_on(table.take(table.split == "train"), work / "train", progress)
        every = train_on(table, work / "all", progress)
        looks = second_looks({work / "train": some.large, work / "all": every.large}, table, progress)
        if not held_out.exists():
            network = first_pass(some.small, table, work / "train")
            held_out_model(network, looks[0], table, real, runs.take(runs.split == "val"), held_out)
        network = first_pass(every.small, table.with_split(["train"] * len(table)), work / "all")
        shipped_model(villus.load_model(held_out), network, looks[1], table, real, work / NAME)
    for name, frames in (("stills", stills), ("runs", runs)):
        for quick in (False, True):
            out = work / "evaluation" / (f"{name}-quick" if quick else name)
            if not out.exists():
                villus.evaluate(held_out, frames, out=out, quick=quick, progress=progress)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds labels.csv, runs.csv, their like, and their images")
    parser.add_argument(
        "work", type=Path, help="gets the tables, 24 GB of views, the models and their figures"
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
