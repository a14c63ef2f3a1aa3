"""What a signature covers beyond the reader's edits: the times and places that an analysis could change."""

from villus.records import Record
from villus.vocabulary import LANDMARK_WORDS

EDITED = "The reading has been edited since."


class Place(Record):
    """Where a frame lies in the exam."""

    time_s: float | None
    organ: str | None
    tertile: int | None
    """Which third of the small-bowel transit, from 1 to 3."""
    transit_share: float | None
    """How far through the small-bowel transit, from 0 to 1."""


class SignedLandmark(Record):
    frame: int
    time_s: float | None
    confirmed: bool


class SignedFacts(Record):
    """Every computed figure in the reader's part of the report."""

    images: int
    landmarks: dict[str, SignedLandmark]
    absent: dict[str, str]
    """Why each of the other landmarks is absent."""
    start_s: float
    duration_s: float | None
    transits_min: dict[str, float | None]
    findings: dict[str, Place]

    def changes(self, now: "SignedFacts") -> list[str]:
        """A sentence for each way in which the report now differs from these."""
        changes = []
        for name, words in LANDMARK_WORDS.items():
            if (was := self._landmark(name)) != (is_now := now._landmark(name)):
                changes.append(f"The {words} was {was}, and is now {is_now}.")
        if self.images != now.images:
            changes.append(f"The exam had {self.images:,} images, and now has {now.images:,}.")
        if not changes and self._times != now._times:
            changes.append("The exam's clock has changed.")
        if not changes and self != now:
            changes.append("The sections around a landmark or a finding have changed.")
        return changes

    def _landmark(self, name: str) -> str:
        if mark := self.landmarks.get(name):
            return f"{'confirmed' if mark.confirmed else 'estimated'} at frame {mark.frame:,}"
        return "absent"

    @property
    def _times(self) -> list[float | None]:
        timed: list[SignedLandmark | Place] = [*self.landmarks.values(), *self.findings.values()]
        return [self.start_s, self.duration_s, *(one.time_s for one in timed)]
