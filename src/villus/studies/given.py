"""The first layer of a study: what the user named. It belongs to the exam's contents, never to its path."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from pydantic import Field

from villus.clocks import Positions, Readings
from villus.records import Record
from villus.tables import plain_name

STUDY_FORMAT = 5
SETTINGS = ("fps", "timestamps", "positions", "hold")


class Track(Record):
    """A table of positions, as a study keeps it."""

    xy: list[tuple[float, float]]
    frames: list[int] | None = None
    seconds: list[float] | None = None

    @classmethod
    def of(cls, positions: Positions) -> Self:
        """A copy that can be stored."""
        return cls(**{name: part.tolist() for name, part in vars(positions).items() if part is not None})

    def positions(self) -> Positions:
        """The table as it was read."""
        return Positions(**{name: np.array(part) for name, part in self if part is not None})


class Given(Record):
    """`given.json`. Tables are kept by their contents, so the user's files may move or go."""

    format_version: int = STUDY_FORMAT
    fingerprint: str
    camera: int = 0
    study_id: str | None = None
    model: str | None = None
    """The hash of the model that the user chose. None for the bundled one, whichever release that is."""
    fps: float | None = None
    timestamps: Readings | None = None
    positions: Track | None = None
    hold: int | None = None
    landmark_frames: dict[str, int] = Field(default_factory=dict)
    landmark_times: dict[str, float] = Field(default_factory=dict)
    """Known landmarks count as confirmed. Those given as times wait until the exam has a clock."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The sheet's other columns, for the cohort table."""
    from_sheet: dict[str, str] = Field(default_factory=dict)
    """For each setting, landmark and `column_key` that a sheet gave, a hash of that sheet's path; empty if unknown."""

    def without(self, items: Collection[str]) -> Self:
        """Forget these settings, landmarks and columns."""
        update: dict[str, Any] = {name: None for name in SETTINGS if name in items}
        for name in ("landmark_frames", "landmark_times", "from_sheet"):
            update[name] = {item: value for item, value in getattr(self, name).items() if item not in items}
        update["columns"] = {
            name: cell for name, cell in self.columns.items() if column_key(name) not in items
        }
        return self.model_copy(update=update)


def column_key(heading: str) -> str:
    """What `Given` calls a carried column, however its heading is spelt."""
    return f"column {plain_name(heading)}"


class Source(Record):
    """`source.json`: where the exam lies. The path may hold a patient's name, so no shared file copies it."""

    format_version: int = STUDY_FORMAT
    exam: str
    model: str | None = None
    """Where format 1 looked for the study's model, of which it kept no copy."""
    row: dict[str, Any] = Field(default_factory=dict)
    """Format 1's second copy of the sheet's row, which serves if its manifest is damaged."""
