"""`cohort.csv` and `cohort.xlsx`: a row for every study in a folder."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from villus.files import replacing
from villus.studies.columns import Column
from villus.tables import Cell, plain_name, write_table
from villus.vocabulary import DISCLAIMER

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,11})(\.\d{0,8}[1-9])?")  # No padding zeros, which an id would lose.


@dataclass(frozen=True)
class Cohort:
    rows: Sequence[Sequence[Column]]
    carried: Sequence[Mapping[str, str]]
    """For each row, the other columns of the user's spreadsheet."""
    failed: Mapping[str, str]

    def table(self) -> tuple[list[str], list[list[Cell]]]:
        own = [column.name for column in self.rows[0]] if self.rows else ["study"]
        theirs = list(dict.fromkeys(name for columns in self.carried for name in columns))
        header = own + [f"sheet_{name}" if plain_name(name) in own else name for name in theirs]
        rows = [
            [column.value for column in row] + [_typed(columns.get(name, "")) for name in theirs]
            for row, columns in zip(self.rows, self.carried, strict=True)
        ]
        return header, rows

    @property
    def warnings(self) -> list[str]:
        models = {column.value for row in self.rows for column in row if column.name == "model_hash"}
        mixed = (
            f"These studies come from {len(models)} different models, so their figures are not comparable. "
            "Analyse them all with one."
        )
        return [mixed] * (len(models) > 1)

    def write_csv(self, path: Path) -> None:
        write_table(path, *self.table())

    def write_xlsx(self, path: Path) -> None:
        from xlsxwriter import Workbook

        header, rows = self.table()
        described: list[Sequence[Cell]] = [column[:3] for column in (self.rows[0] if self.rows else ())]
        described += [(name, "", "From your spreadsheet.") for name in header[max(len(described), 1) :]]
        notes = [*self.warnings, *[f"{len(self.failed)} exams failed: see that sheet."] * bool(self.failed)]
        notes += [
            DISCLAIMER,
            "Motility and cleanliness are no validated clinical scale, and have no normal ranges.",
        ]
        sheets: dict[str, tuple[Sequence[str], Sequence[Sequence[Cell]], Sequence[int]]] = {
            "Studies": (header, rows, [max(12, len(name) + 3) for name in header]),
            "Columns": (("column", "unit", "meaning"), described, (42, 16, 110)),
            "Failed": (("exam", "reason"), list(self.failed.items()), (30, 140)),
            "Warnings": (("warning",), [(note,) for note in notes], (140,)),
        }
        content = io.BytesIO()
        with Workbook(content, {"in_memory": True}) as book:
            bold, green, amber = map(
                book.add_format, ({"bold": True}, {"bg_color": "#D5EFDA"}, {"bg_color": "#FFEBC2"})
            )
            looks: dict[Cell, object] = {"confirmed": green, "low": amber, "provisional": amber}
            for title, (names, body, widths) in sheets.items():
                sheet = book.add_worksheet(title)
                sheet.freeze_panes(1, 1)
                for place, width in enumerate(widths):
                    sheet.set_column(place, place, width)
                for line, row in enumerate((names, *body)):
                    for place, value in enumerate(row):
                        write = sheet.write_string if isinstance(value, str) else sheet.write
                        write(line, place, value, looks.get(value) if line else bold)
                if title == "Warnings" and self.warnings:
                    sheet.activate()
        with replacing(path) as scratch:
            scratch.write_bytes(content.getvalue())


def _typed(text: str) -> Cell:
    """A number stays a number, so that it can be averaged."""
    return (float(text) if "." in text else int(text)) if _NUMBER.fullmatch(text) else text
