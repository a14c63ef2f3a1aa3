"""Rebuild the bundled model: python recipe/rebuild.py DATA WORK [--install]

Trains the twin on the `train` patients and measures it on `val`; then continues it on all patients, which
gives the shipped model. Run it again to resume. It downloads two backbones from huggingface.co.
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from frames import build_table

import villus
from villus.cli.console import progress_bars
from villus.models import Head, Model, save_model
from villus.models.model import BUNDLED
from villus.models.record import TRUNK_FILE, WEIGHTS_FILE

NAME = "villus-1"
ARCH = "mobilenetv4_conv_small.e2400_r224_in1k"
TWIN = villus.Settings(epochs=28, teacher="vit_small_patch14_dinov2.lvd142m", precision="int8")
CONTINUED = villus.Settings(epochs=4, learning_rate=2e-4, precision="int8")
TERMS = (
    "For research use. Trained on SEE-AI (Yokote et al.), Kvasir-Capsule (Smedsrud et al.) and GastroVision "
    "(Jha et al.), all CC BY 4.0; Kvasir-Capsule asks for written consent for commercial use. See the model card."
)


def with_calibration_of(twin: Model, continued: Model, out: Path) -> Model:
    """No patient is left to calibrate the shipped model on, so it takes the twin's settings and figures."""
    heads = {}
    for name, task in twin.tasks.items():
        raw = continued.heads[name]
        heads[name] = Head(
            raw.weight * task.scale, raw.bias * task.scale + np.float32(task.shifts), raw.multi_label
        )
    made_by = continued.record.made_by | {"twin": twin.record.made_by}
    made_by["accuracy_from"] = "The twin, trained without the val patients, who also set its calibration."
    facts = {
        "name": NAME,
        "tasks": twin.tasks,
        "accuracy": twin.record.accuracy,
        "terms": TERMS,
        "made_by": made_by,
    }
    files = {name: continued.folder / name for name in (TRUNK_FILE, WEIGHTS_FILE)}
    familiarity = replace(continued.familiarity, limit=twin.familiarity.limit)
    return save_model(out, continued.record.model_copy(update=facts), heads, files, familiarity)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "data", type=Path, help="holds labels.csv, provenance.csv, flexible.csv and their images"
    )
    parser.add_argument(
        "work", type=Path, help="gets the table, the twin, its evaluation and the shipped model"
    )
    parser.add_argument("--install", action="store_true", help="then replace the bundled model")
    options = parser.parse_args()
    work = options.work.resolve()
    table = villus.read_labels(build_table(options.data.resolve(), work))
    with progress_bars(log=True) as progress:
        if not (work / "twin").exists():
            villus.train(table, out=work / "twin", arch=ARCH, settings=TWIN, progress=progress)
        if not (work / "continued").exists():
            everyone = table.with_split(["train"] * len(table))
            villus.train(
                everyone, out=work / "continued", start=work / "twin", settings=CONTINUED, progress=progress
            )
        if not (work / NAME).exists():
            with_calibration_of(
                villus.load_model(work / "twin"), villus.load_model(work / "continued"), work / NAME
            )
        if options.install:
            shutil.copytree(work / NAME, BUNDLED, dirs_exist_ok=True)
        villus.evaluate(work / "twin", table, out=work / "evaluation", progress=progress)
    print(f"Shipped model: {work / NAME}\nThe twin's figures: {work / 'evaluation' / 'evaluation.html'}")


if __name__ == "__main__":
    main()
