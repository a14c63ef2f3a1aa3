"""Write tables of probabilities. Formatting a million floats one by one would take a second."""

import csv
import io
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from villus.files import replacing
from villus.tables.writing import Cell, text_cell

_DECIMALS = 6


def write_scores(
    path: Path,
    header: Sequence[str],
    blocks: Iterable[tuple[Sequence[Sequence[Cell]], NDArray[np.floating]]],
    *,
    at: int,
) -> None:
    """Each block is some columns, and probabilities that go in before column `at`. A row of NaN is left empty."""
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.write(",".join(map(_cell, header)) + "\r\n")
        for columns, probabilities in blocks:
            cells = [
                [_cell(cell) if type(cell) is str else "" if cell is None else str(cell) for cell in column]
                for column in columns
            ]
            cells.insert(at, _probabilities(probabilities))
            file.writelines(",".join(row) + "\r\n" for row in zip(*cells, strict=True))


@lru_cache(maxsize=256)
def _cell(text: str) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow([text_cell(text), ""])
    return buffer.getvalue().removesuffix(",\r\n")


def _probabilities(values: NDArray[np.floating]) -> list[str]:
    rows, columns = values.shape
    rest = (np.nan_to_num(values).astype(np.float64) * 10**_DECIMALS).round().astype(np.uint32)
    letters = np.empty((rows, columns, _DECIMALS + 3), np.uint8)
    letters[..., 1], letters[..., -1] = ord("."), ord(",")
    for place in (*range(_DECIMALS + 1, 1, -1), 0):
        rest, digit = np.divmod(rest, 10)
        letters[..., place] = digit + ord("0")
    letters[:, -1, -1] = ord("\n")
    lines = letters.tobytes().decode().splitlines()
    for row in np.flatnonzero(np.isnan(values).any(axis=1)):
        lines[row] = "," * (columns - 1)
    return lines
