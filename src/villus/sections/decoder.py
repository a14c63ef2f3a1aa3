"""Divide an exam into organs."""

from typing import TYPE_CHECKING

import numpy as np

from villus.sections.baselines import ordered_fit
from villus.sections.evidence import Evidence
from villus.sections.result import Landmark, Sections, assemble, first_entries, no_sections

if TYPE_CHECKING:
    from villus.models import Model


def find_sections(evidence: Evidence) -> Sections:
    if not np.isfinite(evidence.scores).any():
        return no_sections(len(evidence.scores), reason="unreadable")
    organ = ordered_fit(evidence.scores)
    found = {
        name: Landmark(image=image, interval=(0, len(organ) - 1), confidence="low")
        for name, image in first_entries(organ).items()
    }
    return assemble(organ, found, method="four-section fit", cut_short=evidence.cut_short)


def sections_for(model: "Model", evidence: Evidence) -> Sections:
    return find_sections(evidence)
