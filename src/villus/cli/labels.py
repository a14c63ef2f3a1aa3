"""`villus labels`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import villus
from villus.cli.console import progress_bars, say, warn

if TYPE_CHECKING:
    from villus.labels import LabelTable

_KINDS = (
    "folders (one for each class), kvasir-capsule, galar, rhode-island, capsule-vision, see-ai, "
    "studies (reviewed ones), split (a table, anew) or check (a table)."
)


def labels(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=_KINDS)],
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="The folder or table.")],
    out: Annotated[Path, typer.Option(metavar="CSV", help="The new label table.")] = Path("labels.csv"),
    val: Annotated[float, typer.Option(help="The share of patients for calibration and measuring.")] = 0.2,
    test: Annotated[float, typer.Option(help="The share of patients for a final test.")] = 0.0,
    folds: Annotated[int | None, typer.Option(metavar="N", help="Also number N folds of patients.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    task: Annotated[str | None, typer.Option(metavar="NAME", help="For folders: the task's name.")] = None,
    patient: Annotated[
        str | None, typer.Option(metavar="REGEX", help="For folders: finds the patient in an image's path.")
    ] = None,
) -> None:
    """Make a label table, split by patient, from a data set, class folders or reviewed studies."""
    if kind == "check":
        _describe(villus.read_labels(source))
        return
    split = villus.Split(val=val, test=test, folds=folds, seed=seed)
    with progress_bars() as progress:
        made = villus.make_labels(
            kind, source, out=out, split=split, task=task, patient=patient, progress=progress
        )
    for note in made.notes:
        warn(note, label="Note")
    _describe(made.table)
    say(f"Label table: {made.path}")
    if made.landmarks:
        say(f"True landmarks: {made.landmarks}")


def _describe(table: "LabelTable") -> None:
    sides = {
        side or "all": table.split == side for side in ("train", "val", "test", "") if side in table.split
    }
    lines = {"patients": [len(set(table.groups[rows])) for rows in sides.values()]}
    lines["frames"] = [int(rows.sum()) for rows in sides.values()]
    for task, column in table.tasks.items():
        for name, shown in zip(column.classes, column.values.T == 1, strict=True):
            lines[f"{task}: {name}"] = [int(shown[rows].sum()) for rows in sides.values()]
    width = max(map(len, lines))
    say(" " * width + "".join(f"{side:>11}" for side in sides))
    for name, counts in lines.items():
        say(name.ljust(width) + "".join(f"{count:>11,}" for count in counts))
