"""Motility, cleanliness and finding episodes."""

from villus.measures.appearance import DARK, Appearance, miniatures
from villus.measures.content import Content, Stretch
from villus.measures.episodes import Flagged, find_episodes, merge_gap
from villus.measures.spans import SMALL_BOWEL, Marks, runs, thirds, transit_share

__all__ = [
    "DARK",
    "SMALL_BOWEL",
    "Appearance",
    "Content",
    "Flagged",
    "Marks",
    "Stretch",
    "find_episodes",
    "merge_gap",
    "miniatures",
    "runs",
    "thirds",
    "transit_share",
]
