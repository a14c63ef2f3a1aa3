"""Findings and verdicts, and a way to look them up by their frames."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from villus.readings.edits import Box, Judgement, Relevance
from villus.readings.terms import class_of_type

_BUCKET = 64


@dataclass(frozen=True, slots=True)
class Finding:
    """A lesion that a reader accepted or found. `label` is its type, and `frame` its picture; `id` never changes."""

    id: str
    reader: str
    label: str
    frame: int
    start: int
    end: int
    comment: str = ""
    shown: tuple[tuple[int, int], ...] = ()
    """The ranges that the reader said show it. Of an accepted episode, that is only the frame that they saw."""
    relevance: Relevance | None = None
    size_mm: float | None = None
    box: Box | None = None
    """On `frame`."""
    suggested: str | None = None
    """The class of the episode that was accepted. None if the reader found it."""

    @property
    def model_class(self) -> str | None:
        """The class that it teaches a model, which may be broader than its type."""
        return class_of_type(self.label)

    def shows(self, start: int, end: int) -> bool:
        """Whether the reader said so of all these frames."""
        return any(first <= start and end <= last for first, last in self.shown)

    def pictured_by(self, frame: int) -> "Finding":
        """With another picture, and so without its box. The reader says that this frame shows it too."""
        shown = self.shown if self.shows(frame, frame) else tuple(sorted((*self.shown, (frame, frame))))
        start, end = min(self.start, frame), max(self.end, frame)
        return replace(self, frame=frame, start=start, end=end, shown=shown, box=None)


@dataclass(frozen=True, slots=True)
class Verdict:
    """What a reader said of an episode. It covers the frames that the episode had then, and no others."""

    id: str
    task: str
    label: str
    frame: int
    start: int
    end: int
    verdict: Judgement | None = None
    comment: str = ""
    finding: str | None = None
    """The id of the finding that an acceptance made, or joined."""


T = TypeVar("T", bound=Finding | Verdict)


def _buckets(start: int, end: int) -> range:
    return range(start // _BUCKET, end // _BUCKET + 1)


class ByPlace(Generic[T]):
    """Findings or verdicts by id, which can also be looked up by their frames without going through them all."""

    def __init__(self) -> None:
        self.by_id: dict[str, T] = {}
        self._buckets: dict[int, tuple[str, ...]] = {}

    def __copy__(self) -> "ByPlace[T]":
        other = ByPlace[T]()
        other.by_id, other._buckets = self.by_id.copy(), self._buckets.copy()
        return other

    def touching(self, start: int, end: int) -> list[T]:
        keys: list[str] = []
        for bucket in _buckets(start, end):
            keys += self._buckets.get(bucket, ())
        near = [self.by_id[key] for key in dict.fromkeys(keys)]
        return [one for one in near if one.start <= end and start <= one.end]

    def put(self, item: T) -> None:
        self.drop(item.id)
        self.by_id[item.id] = item
        for bucket in _buckets(item.start, item.end):
            self._buckets[bucket] = (*self._buckets.get(bucket, ()), item.id)

    def drop(self, key: str) -> None:
        if item := self.by_id.pop(key, None):
            for bucket in _buckets(item.start, item.end):
                self._buckets[bucket] = tuple(other for other in self._buckets[bucket] if other != key)
