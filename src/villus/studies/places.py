"""Where frames lie in an exam, by its sections and its clock."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from villus.clocks import Clock, image_at
from villus.measures import thirds, transit_share
from villus.readings import Finding
from villus.readings.signing import Place, SignedFacts, SignedLandmark
from villus.sections import Sections, describe_landmarks, transits
from villus.vocabulary import ORGANS


class Places:
    """Gives any frame its time, organ, tertile and share of the small-bowel transit."""

    def __init__(self, sections: Sections, clock: Clock, frames: NDArray[np.int64]) -> None:
        self._sections, self._clock, self._frames = sections, clock, frames
        self.organ = sections.organ()
        self.share = transit_share(sections, clock)
        self.tertiles = thirds(self.organ, self.share)
        self._known: dict[int, Place] = {}

    def of(self, frame: int) -> Place:
        """Only a frame in the small bowel has a tertile, and only once both of its ends are known."""
        if frame not in self._known:
            self._known[frame] = self._place(image_at(self._frames, frame))
        return self._known[frame]

    def _place(self, image: int) -> Place:
        return Place(
            time_s=rounded(self._clock.time_s[image]),
            organ=ORGANS[self.organ[image]] if self.organ[image] >= 0 else None,
            tertile=next((n for n, third in enumerate(self.tertiles or (), 1) if third[image]), None),
            transit_share=rounded(self.share[image]),
        )

    def facts(self, findings: Iterable[Finding]) -> SignedFacts:
        """What a signature would cover now."""
        sections, clock = self._sections, self._clock
        return SignedFacts(
            images=sections.images,
            landmarks={
                name: SignedLandmark(
                    frame=one.frame, time_s=one.time_s, confirmed=one.confidence == "confirmed"
                )
                for name, one in describe_landmarks(sections, self._frames, clock.time_s).items()
                if one
            },
            absent=dict(sections.absent),
            start_s=round(clock.start_of_day_s or 0.0, 3),
            duration_s=round(float(np.nanmax(clock.time_s)), 3) if clock.known else None,
            transits_min={
                name: one.at_least_minutes if one.minutes is None else one.minutes
                for name, one in transits(sections, clock.time_s).items()
                if one
            },
            findings={one.id: self.of(one.frame) for one in findings},
        )


def rounded(value: float) -> float | None:
    """A number as the summary gives it; None for NaN."""
    return None if np.isnan(value) else round(float(value), 4)
