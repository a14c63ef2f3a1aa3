"""Coimbra's segmentation: the vector F, its classifiers, the four-section fit and the confidence areas."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from villus.errors import ModelError
from villus.models import Model
from villus.records import Record, read_record
from villus.sections.baselines import ordered_fit
from villus.sections.evidence import Evidence
from villus.sections.result import Landmark, Reason, Sections, assemble, filled_in, first_entries, no_sections
from villus.vocabulary import LANDMARKS, ORGANS

Array = NDArray[np.float64]
Rule = Literal["l1", "l2", "max_z", "multivariate_color", "full_multivariate"]
RULES: dict[Rule, str] = {
    "l1": "L1",
    "l2": "L2",
    "max_z": "Max Z",
    "multivariate_color": "Multivariate Color",
    "full_multivariate": "Full Multivariate",
}
COEFFICIENTS = ("x", "y", "Z1", "Z2", "Z3", "Z4", "V", "t")
METHOD_FILE = "trunk.method.json"
_COLOUR = slice(2, 6)
_RIDGE = 0.01


def feature_vectors(distances: NDArray[np.floating], track: NDArray[np.floating] | None) -> Array:
    """F for each image of one exam. x, y and V are NaN where there is no position; t is a share of the exam."""
    images = len(distances)
    track = np.full((images, 2), np.nan) if track is None else track
    velocity = np.r_[np.hypot(*np.diff(track, axis=0).T), np.nan]
    return np.c_[track, distances, velocity, (np.arange(images) + 0.5) / images]


class Classifier(Record):
    """Gives each image the zone whose mean F is nearest, or under Max Z the zone with the largest Z."""

    rule: Rule
    zones: tuple[int, ...]
    used: tuple[int, ...]
    """Places in `COEFFICIENTS`. The fields below hold these only."""
    centre: list[float]
    scale: list[float]
    means: list[list[float]]
    covariances: list[list[list[float]]]

    @classmethod
    def fit(cls, rule: Rule, vectors: Array, organ: NDArray[np.integer]) -> Self:
        """Leaves out any coefficient that does not vary, or that some zone never has."""
        zones = np.unique(organ[organ >= 0])
        wanted = range(len(COEFFICIENTS)) if rule in ("l1", "l2", "full_multivariate") else 2 + zones
        used = [
            int(place)
            for place in wanted
            if np.isin(zones, organ[np.isfinite(vectors[:, place])]).all()
            and np.nanstd(vectors[:, place]) > 1e-9
        ]
        centre, scale = np.nanmean(vectors[:, used], axis=0), np.nanstd(vectors[:, used], axis=0)
        means, covariances = [], []
        for zone in zones:
            points = (vectors[organ == zone][:, used] - centre) / scale
            means.append(np.nanmean(points, axis=0))
            spread = np.nan_to_num(points - means[-1]) / np.sqrt(np.isfinite(points).sum(axis=0))
            covariances.append((spread.T @ spread + _RIDGE * np.eye(len(used))).tolist())
        return cls(
            rule=rule,
            zones=tuple(zones.tolist()),
            used=tuple(used),
            centre=centre.tolist(),
            scale=scale.tolist(),
            means=[mean.tolist() for mean in means],
            covariances=covariances,
        )

    def nearness(self, vectors: Array, *, without: Sequence[int] = ()) -> Array:
        """(images, 4): largest for each image's zone. NaN for a lost image."""
        nearness = np.full((len(vectors), len(ORGANS)), -np.inf)
        if self.rule == "max_z":
            nearness[:, self.zones] = vectors[:, _COLOUR][:, self.zones]
        else:
            points = (vectors[:, self.used] - self.centre) / self.scale
            known = np.isfinite(points) & ~np.isin(self.used, without)
            pattern = known @ 2 ** np.arange(len(self.used))
            for code in np.unique(pattern):  # A gap in the track is judged on the other coefficients.
                rows = np.flatnonzero(pattern == code)
                nearness[rows[:, None], self.zones] = -self._distances(points[rows], known[rows[0]])
        nearness[np.isnan(vectors[:, _COLOUR]).any(axis=1)] = np.nan
        return nearness

    def _distances(self, points: Array, known: NDArray[np.bool_]) -> Array:
        distances = []
        for mean, covariance in zip(self.means, self.covariances, strict=True):
            offsets = (points - mean)[:, known]
            if self.rule == "l1":
                distances.append(abs(offsets).sum(axis=1))
            elif self.rule == "l2":
                distances.append((offsets**2).sum(axis=1))
            else:
                precision = np.linalg.inv(np.array(covariance)[np.ix_(known, known)])
                distances.append((offsets @ precision * offsets).sum(axis=1))
        return np.stack(distances, axis=1)


class Area(Record):
    """A box of normalised positions in which a junction's estimates tend to be correct."""

    x: tuple[float, float]
    y: tuple[float, float]
    correct: int
    estimates: int
    """How many of the training exams' estimates fell in it; `correct` of them were right."""

    def holds(self, position: NDArray[np.floating]) -> bool:
        return bool(self.x[0] <= position[0] <= self.x[1] and self.y[0] <= position[1] <= self.y[1])


class Method(Record):
    """All that follows the SVMs, as a Coimbra model stores it."""

    format_version: int = 1
    classifier: Classifier
    score_scale: float
    """The organ head is a softmax of Z times this."""
    areas: dict[str, Area]
    reach: dict[str, float]
    """For each landmark, the share of an exam that held 9 in 10 of the training exams' errors."""
    exams: int

    def head_weight(self) -> NDArray[np.float32]:
        return (self.score_scale * np.eye(len(ORGANS))[list(self.classifier.zones)]).astype(np.float32)

    def sections(self, nearness: Array, evidence: Evidence) -> Sections:
        images = len(nearness)
        voting = np.asarray(~np.isnan(nearness).all(axis=1))
        if not voting.any():
            return no_sections(images, reason="unreadable")
        organ = filled_in(ordered_fit(nearness[voting]), voting)
        found = {}
        for name, image in first_entries(organ).items():
            area, pad = self.areas.get(name), math.ceil(self.reach.get(name, 1) * images) + 1
            inside = area is not None and evidence.track is not None and area.holds(evidence.track[image])
            found[name] = Landmark(
                image=image,
                interval=(max(1, image - pad), min(images - 1, image + pad)),
                confidence="low",
                clear=inside and evidence.unfamiliar_share <= 0.5,
            )
        unknown: dict[str, Reason] = {
            name: "not_in_model"
            for place, name in enumerate(LANDMARKS)
            if not {place, place + 1} <= {*self.classifier.zones}
        }
        method = f"Coimbra's four-section fit on {RULES[self.classifier.rule]}"
        sections = assemble(organ, found, method=method, cut_short=evidence.cut_short, reasons=unknown)
        return sections.model_copy(update={"doubtful": tuple(sections.absent)})


def coimbra_sections(model: Model, evidence: Evidence) -> Sections:
    """Coimbra's method, on the Z values that a model of kind `coimbra` gives as features."""
    remedy = "Fit the model again with 'villus reproduce coimbra'."
    method = read_record(model.folder / METHOD_FILE, Method, newest=1, error=ModelError, remedy=remedy)
    taught = not np.array_equal(model.heads["organ"].weight, method.head_weight())
    if taught or evidence.features is None:  # A corrected organ head replaces the stored classifier.
        nearness = np.array(evidence.scores, np.float64)
    else:
        nearness = method.classifier.nearness(feature_vectors(evidence.features, evidence.track))
    if evidence.unfamiliar is not None:
        nearness[evidence.unfamiliar] = np.nan
    return method.sections(nearness, evidence)
