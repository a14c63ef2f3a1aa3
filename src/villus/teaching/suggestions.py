"""Which frames to label next: those on which the new head is least sure."""

from dataclasses import dataclass

import numpy as np

from villus.labels import UNKNOWN, Labels
from villus.models import Model
from villus.teaching.examples import spaced
from villus.teaching.from_studies import Reviews

_LOOKED_AT = 40_000
_SUGGESTED = 12


@dataclass(frozen=True)
class Suggestion:
    study: str
    frame: int
    task: str
    label: str
    """What the new head leans to."""


def suggest(model: Model, task: str, taught: Labels, reviews: Reviews) -> list[Suggestion]:
    """Of the classes that `taught` speaks of. Suggestions lie apart, and take the studies in turn."""
    found, studies = [], reviews.studies
    named = np.array(taught.classes)[(taught.values != UNKNOWN).any(axis=0)]
    places = np.flatnonzero(np.isin(model.tasks[task].classes, named))
    for study, review in zip(studies, reviews.labels, strict=True):
        free = study.seen & ~review[task].known if task in review else study.seen
        rows = spaced(np.flatnonzero(free), _LOOKED_AT // len(studies))
        chance = model.heads[task].probabilities(study.features()[rows])
        if model.tasks[task].multi_label:
            gaps = np.abs(chance - (model.tasks[task].thresholds or 0.5))[:, places]
            certainty, label = gaps.min(axis=1), places[gaps.argmin(axis=1)]
        else:
            certainty, label = np.diff(np.sort(chance, axis=1)[:, -2:], axis=1)[:, 0], chance.argmax(axis=1)
        for turn in range(_SUGGESTED):
            if np.isfinite(certainty).any():
                one = int(certainty.argmin())
                suggestion = Suggestion(
                    study.name, int(study.frames[rows[one]]), task, model.tasks[task].classes[label[one]]
                )
                found.append((turn, float(certainty[one]), suggestion))
                certainty[np.abs(rows - rows[one]) <= study.images // 200] = np.inf
    return [suggestion for *_, suggestion in sorted(found, key=lambda one: one[:2])[:_SUGGESTED]]
