"""Public data sets, read as they are distributed, with their class names mapped onto ours."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from villus.errors import TableError
from villus.imaging import list_images, natural_key
from villus.labels.boxes import Box
from villus.labels.writing import Draft, first_entries, several
from villus.tables import Table, class_name, plain_name, read_table
from villus.vocabulary import FINDINGS, ORGANS

_SEEAI_BLOCK = 250
_GALAR_TEST = range(61, 81)
_NO_FINDING = (
    "normal",
    "normal_clean_mucosa",
    "pylorus",
    "ileocecal_valve",
    "ileo_cecal_valve",
    "ampulla_of_vater",
)
_KVASIR_IMAGE = re.compile(r"([0-9a-f]{16})_(\d+)")


def kvasir_capsule(folder: Path) -> Draft:
    table = read_table(_find(folder, "metadata.csv"), "filename", "video_id", "frame_number", "finding_class")
    images = {path.name: path for path in list_images(folder, recursive=True)}
    draft, frames = Draft(), table.integers("frame_number")
    boxes = _kvasir_boxes(table)
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(table.cells["filename"]):  # A frame with two findings has two rows.
        rows.setdefault(name, []).append(row)
    left_out: Counter[str] = Counter()
    for name, own in rows.items():
        if name in images:
            findings = _findings([table.cells["finding_class"][row] for row in own], left_out)
            draft.add(
                images[name].as_posix(),
                table.cells["video_id"][own[0]],
                int(frames[own[0]]),
                findings=findings,
            )
            if found := [boxes[row] for row in own if row in boxes]:
                draft.boxes[images[name].as_posix()] = found
    _note(draft, len(rows.keys() - images.keys()), left_out)
    draft.notes.append("Kvasir-Capsule's official folds share 7 videos, so the patients were split anew.")
    return draft


def _kvasir_boxes(table: Table) -> dict[int, Box]:
    """The upright box around each row's four corners."""
    if not all(f"{axis}{corner}" in table.cells for axis in "xy" for corner in "1234"):
        return {}
    corners = np.array([[table.numbers(axis + corner) for axis in "xy"] for corner in "1234"]).clip(0)
    lows, highs = corners.min(axis=0).T, corners.max(axis=0).T
    boxes = {
        row: Box(class_name("findings", table.cells["finding_class"][row]), *lows[row], *highs[row])
        for row in np.flatnonzero((highs > lows).all(axis=1)).tolist()
    }
    return {row: box for row, box in boxes.items() if box.finding in FINDINGS}


def galar(folder: Path) -> Draft:
    labels = _find(folder, "labels")
    exams = {
        int(path.name): path for path in _walk(labels.parent, 2) if path.name.isdecimal() and path.is_dir()
    }
    draft, missing = Draft(), 0
    for path in sorted(labels.glob("*.csv"), key=lambda one: natural_key(one.name)):
        if not path.stem.isdecimal() or int(path.stem) not in exams:
            continue
        table, exam = read_table(path, "frame", "section"), exams[int(path.stem)]
        images = list_images(exam)
        places = {_number(image): place for place, image in enumerate(images)}
        marks = {
            name: table.numbers(name) == 1 for name in table.cells if class_name("findings", name) in FINDINGS
        }
        flagged = (
            [
                [class_name("findings", name) for name in np.array(list(marks))[row]]
                for row in np.transpose(list(marks.values()))
            ]
            if marks
            else None
        )
        organs = []
        for row, frame in enumerate(
            table.integers("frame").tolist()
        ):  # Images are named by `frame`, never `index`.
            if frame not in places:
                missing += 1
                continue
            organ = class_name("organ", table.cells["section"][row])
            organs.append((places[frame], organ))
            findings = several(flagged[row]) if flagged else ""
            draft.add(
                images[places[frame]].as_posix(),
                exam.name,
                places[frame],
                organ=organ * (organ in ORGANS),
                findings=findings,
            )
        draft.landmarks[exam.name] = first_entries(sorted(organs))
        draft.test_groups |= {exam.name} if int(path.stem) in _GALAR_TEST else set()
    _note(draft, missing, Counter())
    return draft


def rhode_island(folder: Path) -> Draft:
    exams: dict[str, list[tuple[int, str, Path]]] = {}
    for part in _walk(folder, 4):
        organ = class_name("organ", part.name.partition("_")[2])
        if organ in ORGANS and part.name[0].isdigit() and part.is_dir():
            exams.setdefault(part.parent.name, []).extend(
                (_number(one), organ, one) for one in list_images(part)
            )
    draft = Draft()
    for exam, images in sorted(exams.items()):
        images.sort()
        for number, organ, image in images:  # Their numbers start at 1.
            draft.add(image.as_posix(), exam, number - 1, organ=organ)
        draft.landmarks[exam] = first_entries((number - 1, organ) for number, organ, _ in images)
    return draft


def capsule_vision(folder: Path) -> Draft:
    filed: dict[tuple[str, str], list[Path]] = {}
    for image in list_images(folder, recursive=True):
        if plain_name(image.parent.name) in ("kvasir", "see_ai", "kid", "aiims"):
            filed.setdefault((plain_name(image.parent.name), image.stem), []).append(image)
    draft = Draft()
    left_out: Counter[str] = Counter()
    for (source, name), copies in filed.items():  # Some images are filed under two classes.
        group, frame = source, None
        if source == "kvasir" and (match := _KVASIR_IMAGE.search(name)):
            group, frame = match[1], int(match[2])
        elif source == "see_ai":
            group = _seeai_group(frame := _number(copies[0]))
        draft.add(
            copies[0].as_posix(),
            group,
            frame,
            findings=_findings([one.parents[1].name for one in copies], left_out),
        )
    _note(draft, 0, left_out)
    draft.notes.append(
        "The official split has every Kvasir video on both sides, so the patients were split anew. "
        f"SEE-AI is grouped in blocks of {_SEEAI_BLOCK} images, and KID and AIIMS count as one patient each."
    )
    return draft


def see_ai(folder: Path) -> Draft:
    table = read_table(_find(folder, "all_annotation.csv"), "image_number", "annotation_number")
    images = {
        _number(path): path for path in list_images(folder, recursive=True) if re.search(r"\d", path.stem)
    }
    names = list(table.cells)
    classes = names[names.index("image_number") + 1 : names.index("annotation_number")]
    counts = np.stack([table.numbers(name) for name in classes], axis=1)
    draft, missing = Draft(), 0
    left_out: Counter[str] = Counter()
    for row, cell in enumerate(table.cells["image_number"]):
        digits = re.findall(r"\d+", cell.removesuffix(".0"))
        if not digits or (
            row == 0 and counts[0].max() == len(classes) - 1 > 1
        ):  # That row holds class numbers.
            continue
        number = int(digits[-1])
        if number in images:
            findings = _findings(
                [name for name, count in zip(classes, counts[row], strict=True) if count > 0], left_out
            )
            draft.add(images[number].as_posix(), _seeai_group(number), number, findings=findings)
        missing += number not in images
    _note(draft, missing, left_out)
    draft.notes.append(
        f"SEE-AI has no patient ids. Groups are blocks of {_SEEAI_BLOCK} images; a patient can straddle two."
    )
    return draft


def _findings(theirs: list[str], left_out: Counter[str]) -> str:
    """A frame that shows only something we have no class for is unknown, not clean."""
    names = {class_name("findings", name) for name in theirs} - set(_NO_FINDING)
    left_out.update(names - set(FINDINGS))
    return several(names & set(FINDINGS)) if not names or names & set(FINDINGS) else ""


def _note(draft: Draft, missing: int, left_out: Counter[str]) -> None:
    if missing:
        draft.notes.append(f"{missing:,} labelled frames have no image here, and were left out.")
    if left_out:
        counts = ", ".join(f"{name} ({count:,})" for name, count in left_out.most_common())
        draft.notes.append(f"Villus has no class for: {counts}. Frames that show nothing else were left out.")


def _seeai_group(number: int) -> str:
    return f"seeai-{number // _SEEAI_BLOCK:02}"


def _number(image: Path) -> int:
    digits = re.findall(r"\d+", image.stem)
    if not digits:
        raise TableError(f"{image} has no number in its name, as this data set's images do. Move it away.")
    return int(digits[-1])


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    """What lies in a folder, shallowest first, without its millions of images."""
    level = [folder]
    for _ in range(depth):
        entries = (entry for one in level for entry in os.scandir(one) if entry.name[0] not in "._")
        found = sorted(Path(entry) for entry in entries if entry.is_dir() or entry.name.endswith(".csv"))
        yield from found
        level = [path for path in found if path.is_dir()]


def _find(folder: Path, name: str) -> Path:
    for path in _walk(folder, 3):
        if path.name.lower() == name:
            return path
    raise TableError(
        f"{folder} holds no '{name}', as this data set does. Give the folder that you unpacked it into."
    )
