"""Write CSV files in which users' text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from villus.files import replacing

Cell = str | int | float | None
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def text_cell(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. Our reader takes it off."""
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) else text


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Write UTF-8 CSV, all or nothing. Give numbers as numbers: every string counts as text."""
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow([text_cell(name) for name in header])
        writer.writerows([text_cell(cell) if type(cell) is str else cell for cell in row] for row in rows)
