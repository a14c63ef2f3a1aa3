"""The Lewis score (Gralnek 2008) and the CECDAI (Gal 2008). The reader fills in every item; the model never does."""

from typing import Literal

from pydantic import ConfigDict, Field

from villus.records import Record

Extent = Literal["short", "long", "whole"]
LewisGrade = Literal["normal_or_insignificant", "mild", "moderate_to_severe"]

_VILLI_EXTENT = {"short": 8, "long": 12, "whole": 20}
_VILLI_PATTERN = {"single": 1, "patchy": 14, "diffuse": 17}
_ULCER_NUMBER = {"single": 3, "few": 5, "multiple": 10}
_ULCER_EXTENT = {"short": 5, "long": 10, "whole": 15}
_ULCER_SIZE = {"small": 9, "medium": 12, "large": 18}
_STENOSIS_NUMBER = {"single": 14, "multiple": 20}
MILD_FROM, MODERATE_FROM = 135, 790


class Stated(Record):
    """Something that a reader states. A field that would not be kept is refused, rather than taken silently."""

    model_config = ConfigDict(extra="forbid")


class Villi(Stated):
    """Oedematous villi in one tertile."""

    extent: Extent
    pattern: Literal["single", "patchy", "diffuse"]

    @property
    def points(self) -> int:
        return _VILLI_EXTENT[self.extent] * _VILLI_PATTERN[self.pattern]


class Ulcers(Stated):
    """The ulcers of one tertile. `size` is the largest one's, against the circumference."""

    number: Literal["single", "few", "multiple"]
    extent: Extent
    size: Literal["small", "medium", "large"]

    @property
    def points(self) -> int:
        return _ULCER_NUMBER[self.number] * _ULCER_EXTENT[self.extent] * _ULCER_SIZE[self.size]


class Tertile(Stated):
    """A third of the small-bowel transit. None is normal villi, or no ulcer."""

    villi: Villi | None = None
    ulcers: Ulcers | None = None

    @property
    def points(self) -> int:
        return sum(part.points for part in (self.villi, self.ulcers) if part)


class Stenosis(Stated):
    """Scored once for the whole small bowel."""

    number: Literal["single", "multiple"]
    ulcerated: bool
    traversed: bool

    @property
    def points(self) -> int:
        return _STENOSIS_NUMBER[self.number] * (24 if self.ulcerated else 2) * (7 if self.traversed else 10)


class Lewis(Stated):
    """The items of the Lewis score. `Lewis()` is a normal small bowel."""

    tertiles: tuple[Tertile, Tertile, Tertile] = Field(
        default_factory=lambda: (Tertile(), Tertile(), Tertile())
    )
    stenosis: Stenosis | None = None

    @property
    def score(self) -> int:
        """The worst tertile's villi and ulcers, plus the stenosis: 0 to 7,840."""
        return max(one.points for one in self.tertiles) + (self.stenosis.points if self.stenosis else 0)

    @property
    def grade(self) -> LewisGrade:
        """The inflammation's grade, by the cut-offs of 135 and 790."""
        if self.score < MILD_FROM:
            return "normal_or_insignificant"
        return "mild" if self.score < MODERATE_FROM else "moderate_to_severe"


class Half(Stated):
    """A half of the small bowel, as the CECDAI grades it. `CHOICES` has the words for each grade."""

    inflammation: int = Field(default=0, ge=0, le=5)
    extent: int = Field(default=0, ge=0, le=3)
    stricture: int = Field(default=0, ge=0, le=3)

    @property
    def points(self) -> int:
        return self.inflammation * self.extent + self.stricture


class Cecdai(Stated):
    """The items of the Capsule Endoscopy Crohn's Disease Activity Index."""

    proximal: Half = Field(default_factory=Half)
    distal: Half = Field(default_factory=Half)

    @property
    def score(self) -> int:
        """Inflammation times extent, plus stricture, added over the halves: 0 to 36."""
        return self.proximal.points + self.distal.points
