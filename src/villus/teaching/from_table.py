"""Examples from a label table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.cores import ordered_map
from villus.imaging import find_field, read_image
from villus.labels import Labels, LabelTable, patient_key
from villus.labels.boxes import BOXES, Box, parse_boxes
from villus.models import Model, embed_stills, look_at_stills
from villus.progress import Progress
from villus.teaching.examples import Examples, thinned
from villus.teaching.sampling import (
    MOST,
    MOST_CLOSE_UPS,
    MOST_LOOKS,
    for_close_ups,
    new_boxes,
    no_looks,
    wants_looks,
)
from villus.teaching.spots import CloseUp


@dataclass(frozen=True)
class TableLabels:
    """The labels of a table's training rows."""

    model: Model
    table: LabelTable

    @property
    def tasks(self) -> list[str]:
        """Those that have labels."""
        return [task for task, labels in self.table.tasks.items() if labels.known.any()]

    @property
    def sources(self) -> Collection[str]:
        """Those whose earlier examples these labels replace."""
        return set(map(patient_key, self.table.groups))

    def labelled(self, task: str) -> int:
        """How many frames have a label of the task."""
        return int(self.table.tasks[task].known.sum()) if task in self.table.tasks else 0

    def examples(self, task: str, progress: Progress, *, closely: bool) -> Examples:
        """A sample of the task's labelled frames, of which some get a second look."""
        table, labels = self.table, self.table.tasks[task]
        rows = self._sample(labels, np.flatnonzero(labels.known), MOST, 20)
        looked, looks, close_ups = rows[:0], no_looks(self.model), {}
        if wants_looks(self.model, task, labels):
            looked = self._sample(labels, rows, MOST_LOOKS, 1)
            cells = enumerate(table.columns.get(BOXES, ()) if task == "findings" else ())
            boxes = new_boxes(self.model, task, {row: parse_boxes(cell) for row, cell in cells if cell})
            if boxes or closely:
                close = for_close_ups(labels, looked, boxes, MOST_CLOSE_UPS, MOST_CLOSE_UPS).tolist()
                rows, looked = np.union1d(rows, close), np.union1d(looked, close)
                taken = ordered_map(lambda row: self._close_up(row, boxes.get(row, ())), close)
                close_ups = dict(zip(close, taken, strict=True))
            looks = look_at_stills(self.model, table.take(looked).files(), progress=progress)
        return Examples(
            embed_stills(self.model, table.take(rows).files(), progress=progress).astype(np.float32),
            labels.take(rows),
            table.groups[rows],
            np.array([patient_key(group) for group in table.groups[rows]], object),
            np.isin(rows, looked),
            looks,
            [close_ups.get(row) for row in rows.tolist()],
        )

    def _close_up(self, row: int, boxes: Sequence[Box]) -> CloseUp:
        assert self.model.record.second_look
        lens = find_field([image := read_image(self.table.file(row))])
        return CloseUp.of(self.model, lens.view(image, self.model.record.second_look.side), lens, boxes)

    def background(self, task: str, progress: Progress, *, looks: bool, closely: bool) -> None:
        """A table has no frames beside its labelled ones."""

    def _sample(self, labels: Labels, rows: NDArray[np.int64], most: int, least: int) -> NDArray[np.int64]:
        if len(rows) <= most:
            return rows
        patient = np.unique(self.table.groups[rows].astype(str), return_inverse=True)[1]
        by_patient = np.split(rows[np.argsort(patient, kind="stable")], np.bincount(patient).cumsum()[:-1])
        rows = np.concatenate(
            [thinned(labels, own, most // len(by_patient), least=least) for own in by_patient]
        )
        return thinned(labels, np.sort(rows), 2 * most) if len(rows) > 2 * most else np.sort(rows)
