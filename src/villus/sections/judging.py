"""From a belief to landmarks, with intervals and a confidence that are meant to hold."""

import math

import numpy as np
from numpy.typing import NDArray

from villus.sections.confidence import UNKNOWN_CLASSIFIER
from villus.sections.evidence import Evidence
from villus.sections.priors import BACK_IN_BOWEL, BACK_IN_STOMACH, FURTHEST, ORGAN, Belief
from villus.sections.result import Landmark, Reason, Sections, assemble
from villus.sections.votes import Votes
from villus.vocabulary import LANDMARKS, ORGANS

METHOD = "Villus's run-aware decoder"

PROBABLE, DOUBTFUL = 0.7, 0.2
"""The belief from which a passage between two long sections gets a landmark, and any passage a warning."""
SURE = 0.93
"""The belief within tolerance of a `high` landmark."""
TAIL = 0.01
MARGIN = (0.06, 0.3, 0.4)
"""Added to each side of an interval, in tolerances: a wrong run that touches a junction leaves no trace."""
SOUND_EXAM, SOUND_SECTION = 0.88, 0.7
"""The share of votes that must agree with the sections for a `high` landmark."""
EARLIEST_COLON = 0.12
"""The share of an exam before which the colon seldom begins."""
VISIT = (1.3, 0.06, 1.3)
"""The shortest earlier run, in tolerances, that casts doubt on a landmark. About one capsule in fifteen
slips into the duodenum and back, often for a few dozen images."""

Organs = NDArray[np.int8]


def tolerance(images: int) -> float:
    return min(400, 0.05 * images)


def judge(belief: Belief, votes: Votes, evidence: Evidence, *, biased: bool) -> Sections:
    section, entries = _split(belief, votes, biased)
    organ = _with_returns(belief, section, entries)
    weight = votes.shares.sum(axis=0)
    against = weight * (votes.shares[section, np.arange(len(votes))] < votes.shares.max(axis=0))
    wrong = float(against.sum() / max(weight.sum(), 1e-9))
    distrust = _distrust(against * (organ == section), wrong, entries, evidence, biased)
    shaky = np.bincount(section, against, 4) > (1 - SOUND_SECTION) * np.bincount(section, weight, 4)
    shaky |= [name in evidence.unproven for name in ORGANS]

    found = {}
    for entered, image in entries.items():
        crossed_again = np.any((section == entered) & (organ < entered))
        trusted = not (distrust or crossed_again or shaky[entered] or shaky[section[image - 1]])
        margin = MARGIN[entered - 1] * (np.interp(wrong, (0, 0.015), (0.3, 1)) if trusted else 2)
        landmark = _landmark(belief, entered - 1, image, float(margin), trusted)
        if visit := _earlier_visit(votes, section, entered, image):
            interval = (min(visit, landmark.interval[0]), landmark.interval[1])
            landmark = Landmark(image=image, interval=interval, confidence="low")
        found[LANDMARKS[entered - 1]] = landmark

    unknown = _not_in_model(evidence)
    sections = assemble(organ, found, method=METHOD, cut_short=evidence.cut_short, reasons=unknown)
    presence = dict(zip(LANDMARKS, belief.entries.sum(axis=1), strict=True))
    possible = {
        name: _quantile(belief, LANDMARKS.index(name), 0.5)
        for name in sections.absent
        if presence[name] >= DOUBTFUL
    }
    doubtful = tuple(name for name in sections.absent if name in possible or name in unknown or distrust)
    return sections.model_copy(
        update={
            "doubtful": doubtful,
            "possible": possible,
            "warnings": tuple(distrust),
            "calibrated_on": UNKNOWN_CLASSIFIER,
        }
    )


def _quantile(belief: Belief, landmark: int, share: float) -> int:
    """Of the landmark's place, given that the exam has it."""
    below = np.cumsum(belief.entries[landmark])
    return int(belief.edges[np.searchsorted(below, share * below[-1])])


def _split(belief: Belief, votes: Votes, biased: bool) -> tuple[Organs, dict[int, int]]:
    """The furthest organ reached at each image, and the image at which each organ is entered."""
    images = int(belief.edges[-1])
    entries: dict[int, int] = {}
    earliest = 1
    for landmark, needed in enumerate(belief.needed):
        image = max(earliest, _quantile(belief, landmark, 0.5))
        # Only a section as short as a wrong run can be mistaken for one.
        ample = min(votes.motion[:image].sum(), votes.motion[image:].sum()) > 1.1 * tolerance(images)
        enough = PROBABLE if ample and not biased else needed
        if belief.entries[landmark].sum() >= enough and image < images:
            entries[landmark + 1], earliest = image, image + 1
    opening = np.diff(belief.edges) * (belief.edges[:-1] < min(entries.values(), default=images))
    held = np.bincount(FURTHEST, opening @ belief.phases)
    section = np.full(images, held[: min(entries, default=4)].argmax(), np.int8)
    for organ, image in entries.items():
        section[image:] = organ
    return section, entries


def _with_returns(belief: Belief, section: Organs, entries: dict[int, int]) -> Organs:
    organ = section.copy()
    for phase in (BACK_IN_STOMACH, BACK_IN_BOWEL):
        if FURTHEST[phase] in entries:
            back = np.repeat(belief.phases[:, phase] > 0.5, np.diff(belief.edges))
            back &= section == FURTHEST[phase]
            back[entries[FURTHEST[phase]]] = False
            organ[back] = ORGAN[phase]
    return organ


def _landmark(belief: Belief, landmark: int, image: int, margin: float, trusted: bool) -> Landmark:
    images = int(belief.edges[-1])
    near = abs(belief.edges[:-1] - image) <= tolerance(images)
    pad = math.ceil(margin * tolerance(images))
    # The belief at an edge stands for the images half-way to its neighbours.
    first, last = np.searchsorted(
        belief.edges, [_quantile(belief, landmark, end) for end in (TAIL, 1 - TAIL)]
    )
    low = min(image, int(belief.edges[first - 1 : first + 1].sum() + 1) // 2)
    high = max(image, int(belief.edges[last : last + 2].sum()) // 2)
    return Landmark(
        image=image,
        interval=(max(1, low - pad), min(images - 1, high + pad)),
        confidence="low",
        clear=bool(trusted and belief.entries[landmark, near].sum() >= SURE),
    )


def _earlier_visit(votes: Votes, section: Organs, entered: int, image: int) -> int | None:
    """Where a run of votes for an organ begins, well before its landmark: an error, or the first entry."""
    allowed = tolerance(len(votes))
    window, stop = max(3, round(VISIT[entered - 1] * allowed)), max(0, image - round(allowed))
    ahead = (votes.shares[entered] > votes.shares[entered - 1]) * votes.motion * (section == entered - 1)
    runs = np.flatnonzero(_window_sums(ahead[: stop + window], window)[:stop] > 0.85 * window)
    return max(1, int(runs[0])) if len(runs) else None


def _window_sums(values: NDArray[np.floating], window: int) -> NDArray[np.float64]:
    total = np.r_[0, np.cumsum(values, dtype=np.float64)]
    return total[window:] - total[:-window]


def _distrust(
    against: NDArray[np.floating], wrong: float, entries: dict[int, int], evidence: Evidence, biased: bool
) -> list[str]:
    """The reason, if there is one, for which no landmark of this exam can be `high`."""
    window = math.ceil(1.5 * tolerance(len(against))) + 2
    if evidence.unfamiliar_share > 0.5:
        why = f"{evidence.unfamiliar_share:.0%} of the frames are unlike those the model knows"
    elif biased:
        why = "The organ scores often name a later organ than the exam's course allows"
    elif wrong > 1 - SOUND_EXAM:
        why = f"{wrong:.0%} of the organ scores contradict the anatomical order"
    elif np.any(_window_sums(against, window) > 0.8 * window):
        why = "A long stretch of organ scores contradicts the anatomical order"
    elif entries.get(3, len(against)) < EARLIEST_COLON * len(against):
        why = "The colon begins unusually early, as it does when a classifier calls the small bowel colon"
    else:
        return []
    return [f"{why}, so every landmark needs checking."]


def _not_in_model(evidence: Evidence) -> dict[str, Reason]:
    """Zeros alone do not show a missing class: hard decisions may just never name an organ."""
    lacks = [
        name in evidence.unproven and not np.any(evidence.scores[:, organ] > 0)
        for organ, name in enumerate(ORGANS)
    ]
    return {name: "not_in_model" for place, name in enumerate(LANDMARKS) if lacks[place] or lacks[place + 1]}
