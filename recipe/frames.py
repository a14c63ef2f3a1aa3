"""The label table that the bundled model learns from: the data folder's labels and boxes, our own, and made frames."""

import csv
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from runs import to_learn_from, unpack_runs

from villus.imaging import Pixels, encode_jpeg, load_view
from villus.labels.boxes import BOXES, Box, format_boxes
from villus.synthetic.drawing import draw, random_scene
from villus.tables import class_name, write_table

COLUMNS = ("path", "group", "split", "device", "frame", "motility", "organ", "findings", BOXES)
OWN_LABELS = Path(__file__).with_name("motility.csv")
OWN_BOXES = Path(__file__).with_name("boxes.csv")
DRAWN = 360
FURTHER_FINDINGS = {"stenosis": "stenosis", "SMT": "submucosal_tumour", "lymph follicle": "lymph_follicle"}
"""SEE-AI's own names for what labels.csv leaves out."""


def real_frames(data: Path) -> list[dict[str, str]]:
    """The capsule frames, with their devices, our own labels, and all boxes."""
    sources = {row["path"]: row for row in read_rows(data / "provenance.csv")}
    own = {row["path"]: row["motility"] for row in read_rows(OWN_LABELS)}
    real = read_rows(data / "labels.csv")
    boxes = defaultdict(list)
    for box in read_rows(data / "boxes.csv") + read_rows(OWN_BOXES):
        finding = box.get("finding") or class_name("findings", box["source_label"])
        boxes[box["path"]].append(Box(finding, *(float(box[edge]) for edge in Box._fields[1:])))
    for row in real:
        row["device"] = sources[row["path"]]["device"]
        named = sources[row["path"]]["source_labels"].split("|")
        row["findings"] += "".join(f"|{FURTHER_FINDINGS[name]}" for name in named if name in FURTHER_FINDINGS)
        if row["split"] == "train":
            row["motility"] = row["motility"] or own.get(row["path"], "")
        row[BOXES] = format_boxes(boxes[row["path"]])
        row["path"] = (data / row["path"]).as_posix()
    return real


def build_tables(data: Path, work: Path) -> None:
    """Write labels.csv, to learn from, and runs.csv, which has all the frames in order."""
    real, runs = real_frames(data), unpack_runs(data, work, read_rows(data / "runs.csv"))
    (work / "made").mkdir(exist_ok=True)
    made = _flexible(data, work, [row for row in real if row["split"] == "train"]) + drawn_frames(work)
    for name, rows in (("labels.csv", real + to_learn_from(runs, real) + made), ("runs.csv", runs)):
        write_table(work / name, COLUMNS, ([row.get(column, "") for column in COLUMNS] for row in rows))


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _flexible(data: Path, work: Path, capsule: list[dict[str, str]]) -> list[dict[str, str]]:
    """Flexible-endoscopy crops, lit and tinted like capsule frames, so that the camera is no cue."""
    rng = np.random.default_rng(0)
    clear = [row for row in capsule if row["organ"] == "stomach" or row["motility"] in ("wall", "clear_blob")]
    rows = read_rows(data / "flexible.csv")
    for row in rows:
        view = _like(load_view(data / row["path"], 224), load_view(Path(rng.choice(clear)["path"]), 224), rng)
        row["path"] = f"made/{Path(row['path']).name}"
        (work / row["path"]).write_bytes(encode_jpeg(view))
    return rows


def _like(view: Pixels, capsule: Pixels, rng: np.random.Generator) -> Pixels:
    inside = view.any(axis=2)
    glare = cv2.dilate((view.min(axis=2) > 215).astype(np.uint8), np.ones((5, 5), np.uint8))
    view = np.asarray(cv2.inpaint(view, glare, 3, cv2.INPAINT_TELEA))  # A capsule is under water: no glare.
    tint = (capsule[inside].mean(axis=0) / view[inside].mean(axis=0)) ** rng.uniform(0.3, 0.8)
    return (view * tint * inside[..., None]).clip(0, 255).astype(np.uint8)


def drawn_frames(work: Path) -> list[dict[str, str]]:
    """Synthetic frames, so that the demo shows the workflow. They are never in `val`, so in no figure."""
    rng = np.random.default_rng(0)
    rows = []
    for number in range(DRAWN):
        scene = random_scene(rng)
        path = f"made/drawn_{number:03}.jpg"
        (work / path).write_bytes(encode_jpeg(draw(scene)))
        labels = {"organ": scene.organ, "motility": scene.motility or "", "findings": scene.lesion or "none"}
        rows.append({"path": path, "group": "drawn", "split": "train", **labels})
    return rows
