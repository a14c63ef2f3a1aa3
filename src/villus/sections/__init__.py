"""From per-frame organ scores to sections, landmarks and transit times."""

from villus.sections.confidence import FEWEST_EXAMS, describe_measurement
from villus.sections.decoder import find_sections, sections_for
from villus.sections.edits import review
from villus.sections.evidence import Evidence, evidence_from
from villus.sections.looks import OrganLooks, organ_candidates
from villus.sections.result import REASONS, UNKNOWN, Landmark, Run, Sections, no_sections, tolerance
from villus.sections.scores_table import Segmentation, segment
from villus.sections.settings import Settings
from villus.sections.times import LandmarkReport, Transit, describe_landmarks, transits
from villus.sections.words import Where, describe_warnings

__all__ = [
    "FEWEST_EXAMS",
    "REASONS",
    "UNKNOWN",
    "Evidence",
    "Landmark",
    "LandmarkReport",
    "OrganLooks",
    "Run",
    "Sections",
    "Segmentation",
    "Settings",
    "Transit",
    "Where",
    "describe_landmarks",
    "describe_measurement",
    "describe_warnings",
    "evidence_from",
    "find_sections",
    "no_sections",
    "organ_candidates",
    "review",
    "sections_for",
    "segment",
    "tolerance",
    "transits",
]
