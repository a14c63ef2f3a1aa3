"""Exports that show each captured image for several frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from villus.exams.source import Picture, Source
from villus.imaging import OpticalField


@dataclass(frozen=True)
class Hold:
    frames: int = 1
    phase: int = 0
    """The length of the first hold, when it is short."""
    detected: bool = False


def find_hold(source: Source, field: OpticalField, forced: int | None) -> Hold:
    return Hold(forced or 1)


def first_showings(
    pictures: Iterable[Picture | None], hold: Hold, field: OpticalField
) -> Iterator[tuple[int, Picture | None]]:
    for frame, picture in enumerate(pictures):
        if frame == 0 or frame % hold.frames == hold.phase:
            yield frame, picture
