"""How often real mucosa is masked or withheld, and how often drawn text gets past the check on pictures.

    python benchmarks/pictures.py DATA FONTS MODEL

FONTS is a folder of TrueType files that the network was not trained on, such as GNU FreeFont. MODEL should lack
the `val` patients.
"""

import csv
import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from villus.exams import open_exam
from villus.imaging import (
    Pixels,
    doubtful,
    encode_jpeg,
    find_field,
    load_view,
    read_image,
    safe_view,
    shows_text,
)
from villus.models import Model, load_model

WORDS = ("DOE, JANE", "Müller Hans", "1961-03-04", "ID 4471", "00:10:52", "J.D.")
INKS = ("white", "black", "lime", "yellow", "red", "silver", "royalblue")
SIZES_PX = (9, 11, 14, 18, 26, 40)


def masked_exams(exams: list[Path]) -> None:
    frames = changed = 0
    for path in exams:
        with open_exam(path) as exam:
            plain = find_field([pixels for _, pixels in exam.sample()])
            fields = [capture.field for capture in exam.scan(32)]
        frames += len(fields)
        changed += sum(field != plain for field in fields)
    print(f"Masked, unread or given another field: {changed} of {frames:,} frames in {len(exams)} exams")


def withheld_stills(model: Model, name: str, paths: list[Path]) -> None:
    features = model.embed(np.stack([load_view(path, model.side) for path in paths]))
    strangeness = model.familiarity.strangeness(features)
    strange = model.unfamiliar(features) | doubtful(strangeness, strangeness)
    text = np.array([shows_text(load_view(path, 288)) for path in paths])
    print(
        f"Withheld of {len(paths)} {name}: {(text | strange).sum()} ({text.sum()} as text, {strange.sum()} as strange)"
    )


def written_on(path: Path, font: Path, size: int, rng: np.random.Generator) -> Pixels:
    image = Image.fromarray(read_image(path))
    place = int(rng.integers(30, 130)), int(rng.integers(40, 260))
    ImageDraw.Draw(image).text(
        place, str(rng.choice(WORDS)), str(rng.choice(INKS)), ImageFont.truetype(font, size)
    )
    return np.asarray(Image.open(io.BytesIO(encode_jpeg(np.asarray(image), quality=85))))


def main(data: Path, fonts: Path, folder: Path) -> None:
    model = load_model(folder)
    rng, files = np.random.default_rng(1), sorted(fonts.glob("*.ttf"))
    keyframes = sorted(data.glob("exams/*/*.jpg"))
    with (data / "labels.csv").open(encoding="utf-8") as file:
        unseen = [row for row in csv.DictReader(file) if row["split"] == "val"]
    withheld_stills(model, "key frames", keyframes)
    withheld_stills(
        model, "lesions", [data / row["path"] for row in unseen if row["findings"] not in ("", "none")][::5]
    )
    for size in SIZES_PX:
        frames = [written_on(rng.choice(keyframes), rng.choice(files), size, rng) for _ in range(100)]
        missed = sum(safe_view(find_field([frame]), frame, 288) is not None for frame in frames)
        print(f"Missed, of 100 frames of 336 px with text of {size} px: {missed}", flush=True)
    masked_exams([*sorted(data.glob("exams/*")), data / "clip", *sorted(data.glob("runs/*.mp4"))])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
