"""Divide an exam into organs: the best ordered fit, corrected for bias and checked against wrong runs."""

import math
from pkgutil import resolve_name

import numpy as np
from numpy.typing import NDArray

from villus.models import Model
from villus.models.methods import METHODS
from villus.sections.baselines import best_ordered_path
from villus.sections.bias import unbiased_gains
from villus.sections.confidence import UNKNOWN_CLASSIFIER, placing_hash, with_confidence
from villus.sections.evidence import Evidence
from villus.sections.junctions import Array, Junction, Organs, find_junctions, lead, without_weak_ends
from villus.sections.result import (
    Landmark,
    Reason,
    Sections,
    assemble,
    filled_in,
    first_entries,
    no_sections,
    tolerance,
)
from villus.sections.settings import DEFAULTS, Settings
from villus.vocabulary import LANDMARKS, ORGANS

METHOD = "Villus's ordered fit"


def find_sections(evidence: Evidence, *, settings: Settings = DEFAULTS) -> Sections:
    """Divide an exam into organs, in the order the capsule passes them. Every landmark is `low`.

    Any organ may be absent, and the capsule may go back over the pylorus or the valve. A passage that is
    only probable gets no landmark: it is named in `doubtful` and in a warning.
    """
    voting = evidence.voting
    if not voting.any() or evidence.unfamiliar_share > settings.unreadable_share:
        return no_sections(len(voting), reason="unreadable")
    # Only images with a vote are decoded, so no landmark falls on a lost or unfamiliar one.
    images = np.flatnonzero(voting)
    gains, fit, biased = _fit(evidence, settings)
    kept = without_weak_ends(fit, gains, settings)
    organ, junctions = find_junctions(kept, gains, settings, biased=biased)
    warnings = _distrust(evidence, gains, organ, biased, settings)
    found = {
        LANDMARKS[one.organ - 1]: _landmark(one, images, len(voting), not warnings, settings)
        for one in junctions
    }
    unknown: dict[str, Reason] = {
        name: "not_in_model"
        for place, name in enumerate(LANDMARKS)
        if {*ORGANS[place : place + 2]} & {*evidence.lacking}
    }
    everywhere = filled_in(organ, voting)
    sections = assemble(everywhere, found, method=METHOD, cut_short=evidence.cut_short, reasons=unknown)
    possible = {name: int(images[place]) for name, place in first_entries(fit).items() if name not in found}
    doubtful = tuple(name for name in sections.absent if name in possible or name in unknown or warnings)
    return sections.model_copy(
        update={
            "doubtful": doubtful,
            "possible": possible,
            "warnings": warnings,
            "calibrated_on": UNKNOWN_CLASSIFIER,
        }
    )


def _fit(evidence: Evidence, settings: Settings) -> tuple[Array, Organs, bool]:
    """Each voting image's gain for each organ, the best ordered fit to those, and whether a bias was taken out."""
    scores = np.asarray(evidence.scores[evidence.voting], np.float64)
    scores /= scores.sum(axis=1, keepdims=True)
    weight = np.ones(len(scores))
    if evidence.resting is not None:
        weight[evidence.resting[evidence.voting]] = settings.resting_weight
    gains = _in_votes(np.log(scores + settings.floor), weight)
    fit = best_ordered_path(gains, switch=settings.section_votes)
    before_colon = fit < 3
    late = before_colon & (scores.argmax(axis=1) > fit)
    early_colon = before_colon.mean() < settings.earliest_colon
    suspect = early_colon or weight[late].sum() > settings.sound_late * weight[before_colon].sum()
    unbiased = unbiased_gains(scores, weight, settings) if suspect else None
    if unbiased is None:
        return gains, fit, False
    gains = _in_votes(unbiased, weight)
    gains[:, np.isin(ORGANS, evidence.lacking)] = gains.min() - 1
    return gains, best_ordered_path(gains, switch=settings.section_votes), True


def _in_votes(gains: Array, weight: Array) -> Array:
    """Scaled by this exam's own typical image, so that bold and timid classifiers count alike."""
    ranked = np.sort(gains, axis=1)
    margins = ranked[:, -1] - ranked[:, -2]
    vote = np.median(margins[margins > 0]) if margins.any() else 1.0
    return (gains - ranked[:, -1:]) / vote * weight[:, None]


def _distrust(
    evidence: Evidence, gains: Array, organ: Organs, biased: bool, settings: Settings
) -> tuple[str, ...]:
    """The reason, if there is one, for which no landmark of this exam is clear."""
    against = np.where(gains[np.arange(len(organ)), organ] < 0, 1.0, -1.0)
    if evidence.unfamiliar_share > settings.unfamiliar_share:
        why = f"{evidence.unfamiliar_share:.0%} of the frames are unlike those the model knows"
    elif biased:
        why = "The organ scores often name a later organ than the exam's course allows"
    elif lead(against).max() > 1 + settings.contradicted_share * len(organ):
        why = "A long stretch of organ scores contradicts the anatomical order"
    else:
        return ()
    return (f"{why}, so every landmark needs checking.",)


def _landmark(
    junction: Junction, images: NDArray[np.intp], length: int, trusted: bool, settings: Settings
) -> Landmark:
    """From places among the voting `images`. The passage may lie anywhere among the others just before one."""
    image, last = int(images[junction.place]), int(images[junction.latest])
    first = int(images[max(junction.earliest - 1, 0)]) + 1
    pad = round(settings.padding * math.sqrt(length))
    narrow = max(image - first, last - image) <= tolerance(length)
    return Landmark(
        image=image,
        interval=(max(1, first - pad), min(length - 1, last + pad)),
        confidence="low",
        clear=trusted and narrow and not junction.crossed_again,
    )


def sections_for(model: Model, evidence: Evidence) -> Sections:
    """Divide an exam by the method that the model's record names, with the confidence that it has earned."""
    sections: Sections = resolve_name(METHODS[model.record.kind].sections)(model, evidence)
    task, head = model.tasks["organ"], model.heads["organ"]
    basis = placing_hash(model.trunk_hash, task, head, evidence.second_look, repr(DEFAULTS))
    return with_confidence(sections.model_copy(update={"basis": basis}), model.record.landmarks)


def network_sections(_model: Model, evidence: Evidence) -> Sections:
    """A network's scores are all that our decoder needs of it."""
    return find_sections(evidence)
