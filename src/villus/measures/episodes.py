"""Episodes: runs of suspicious frames, ranked, for a reader to review."""

from dataclasses import dataclass

import numpy as np

from villus.measures.spans import Marks, runs
from villus.models import Floats, Task

_MOST_GAP = 10


@dataclass(frozen=True)
class Flagged:
    """One episode, in images; `stop` is excluded."""

    task: str
    label: str
    start: int
    stop: int
    best: int
    flagged: int
    probability: float
    strength: float
    """What ranks it: the best image's log-odds over the threshold, and a little more for a longer run."""
    also: list[str]


def merge_gap(images: int) -> int:
    """How many quiet images an episode may bridge. Among key frames, neighbours are far apart already."""
    return min(_MOST_GAP, images // 200)


def find_episodes(tasks: dict[str, Task], scores: dict[str, Floats], seen: Marks) -> list[Flagged]:
    """The episodes of every task that allows several labels, strongest first."""
    gap = merge_gap(len(seen))
    found = []
    for name, task in tasks.items():
        for label, threshold, chance in zip(
            task.classes, task.thresholds or (), scores[name].T, strict=False
        ):
            flagged = (chance >= threshold) & seen
            margin = np.where(flagged, log_odds(chance) - log_odds(np.array([threshold], np.float32)), -1)
            for start, stop in runs(flagged, gap=gap).tolist():
                best, count = start + int(margin[start:stop].argmax()), int(flagged[start:stop].sum())
                strength = float(margin[best] + 0.5 * np.log(min(count, 8)))
                found.append(
                    Flagged(name, label, start, stop, best, count, float(chance[best]), strength, [])
                )
    # One lesion often passes for two classes. It is listed once, under the stronger.
    ranked: list[Flagged] = []
    by_best: dict[tuple[str, int], Flagged] = {}
    for episode in sorted(found, key=lambda one: -one.strength):
        near = (by_best.get((episode.task, episode.best + step)) for step in range(-gap, gap + 1))
        twin = next(
            (one for one in near if one and one.start <= episode.start and episode.stop <= one.stop), None
        )
        if twin is None:
            ranked.append(episode)
            by_best.setdefault((episode.task, episode.best), episode)
        elif episode.label not in twin.also:
            twin.also.append(episode.label)
    return ranked


def log_odds(chance: Floats) -> Floats:
    chance = chance.clip(1e-6, 1 - 1e-6)
    return np.log(chance / (1 - chance))
