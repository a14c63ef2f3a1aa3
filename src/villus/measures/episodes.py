"""Episodes: runs of suspicious frames, ranked, for a reader to review."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from villus.measures.spans import Marks, runs
from villus.models import (
    Floats,
    Looks,
    Scenes,
    SecondLookRecord,
    Task,
    activate,
    after_look,
    combined_task,
    episode_probability,
    log_odds,
    looked_for,
)

_MOST_GAP = 10
_LENIENCE = 2.5  # In log-odds. A ranked list can afford what a label for one image cannot.
_TAUGHT_LENIENCE = 1.5  # A taught class has no calibration to rank its faint episodes last.
_SWING = 5  # In gaps: how much later a lesion may be seen again and still be the same episode.
_SAME_SCENE = 0.8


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
    """What ranks it. After a second look that is the best image's log-odds. Without one, it is their excess over
    the threshold, and a little more for a longer run."""
    also: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Examined:
    """The images of an exam that had a second look, and what it saw."""

    record: SecondLookRecord
    images: NDArray[np.int64]
    """In order."""
    looks: Looks
    features: NDArray[np.float16]
    """The first pass's, for every image of the exam."""
    waiting: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """The images that the model chose and that have had no look yet."""
    for_taught: NDArray[np.int64] | None = None
    """The images that only a taught class chose. They do not count for the others, which so stay as they were."""

    def box(self, image: int, label: str) -> tuple[int, int, int, int] | None:
        """Where the finding would lie. None if the second look lacks the image or the class."""
        place = int(self.images.searchsorted(image))
        boxes = (
            dict(zip(self.record.classes, self.looks.boxes.swapaxes(0, 1), strict=True))
            | self.looks.spot_boxes
        )
        if (
            image not in self.images[place : place + 1]
            or label not in boxes
            or np.isnan(boxes[label][place, 0])
        ):
            return None
        left, top, right, bottom = boxes[label][place].astype(int).tolist()
        return left, top, right, bottom


def merge_gap(images: int) -> int:
    """How many quiet images an episode may bridge. Among key frames, neighbours are far apart already."""
    return min(_MOST_GAP, images // 200)


def flag_images(
    tasks: dict[str, Task], scores: dict[str, Floats], seen: Marks, examined: Examined | None = None
) -> dict[str, Floats]:
    """For each task with thresholds, (images, classes): the probability of each flagged image, and 0 for the rest.

    After a second look, that is the probability of an episode whose best image it is.
    """
    flagged = {
        name: np.where((scores[name] >= task.thresholds) & seen[:, None], scores[name], 0)
        for name, task in tasks.items()
        if task.thresholds
    }
    if examined:
        for name, chances in flagged.items():
            _apply_looks(chances, name, tasks[name], scores[name], seen, examined)
            chances[chances > 0] = episode_probability(examined.record, chances[chances > 0])
    return flagged


def least_listed(name: str, task: Task, second: SecondLookRecord) -> Floats:
    """For each class, the probability from which an image that had a second look is listed."""
    thresholds = (combined_task(task, second) if name == "findings" else task).thresholds
    lenience = np.where(np.isin(task.classes, task.taught_looks), _TAUGHT_LENIENCE, _LENIENCE)
    return activate(log_odds(np.array(thresholds, np.float32)) - lenience, True)


def _apply_looks(
    flagged: Floats, name: str, task: Task, first: Floats, seen: Marks, examined: Examined
) -> None:
    """A look speaks for its run. The run's other images stay flagged with it, at the least probability listed."""
    images, gap = examined.images, merge_gap(len(seen))
    combined = after_look(name, task, examined.record, first[images], examined.looks)
    least = least_listed(name, task, examined.record)
    further = () if examined.for_taught is None else examined.for_taught
    all_looked, all_waiting, for_taught = (
        np.isin(np.arange(len(seen)), some) for some in (images, examined.waiting, further)
    )
    for place in np.flatnonzero(looked_for(name, task, examined.record)):
        counts = ~for_taught | (task.classes[place] in task.taught_looks)
        looked, waiting = all_looked & counts, all_waiting & counts
        chance, upheld = flagged[:, place], np.zeros(len(seen), np.float32)
        passes = (combined[:, place] > least[place]) & (seen & looked)[images]
        upheld[images] = np.where(passes, combined[:, place], 0)
        for start, stop in runs((chance > 0) | (upheld > 0), gap=gap):
            run = slice(start, stop)
            if upheld[run].any():
                chance[run] = np.maximum(upheld[run], least[place] * (chance[run] > 0))
            elif looked[run].any() or not waiting[run].any():
                chance[run] = 0


def find_episodes(
    tasks: dict[str, Task], scores: dict[str, Floats], seen: Marks, examined: Examined | None = None
) -> list[Flagged]:
    """The episodes of every task that allows several labels, strongest first."""
    gap, found = merge_gap(len(seen)), []
    for name, flagged in flag_images(tasks, scores, seen, examined).items():
        bars = log_odds(np.array(tasks[name].thresholds, np.float32))
        for label, bar, chance in zip(tasks[name].classes, bars, flagged.T, strict=True):
            for start, stop in runs(chance > 0, gap=gap).tolist():
                best, count = (
                    start + int(chance[start:stop].argmax()),
                    int(np.count_nonzero(chance[start:stop])),
                )
                strength = log_odds(chance[best : best + 1]).item()
                if not examined:
                    strength += float(0.5 * np.log(min(count, 8)) - bar)
                found.append(Flagged(name, label, start, stop, best, count, float(chance[best]), strength))
    if examined:
        found = _join_returns(found, examined.features, _SWING * gap)
    return _without_twins(
        sorted(found, key=lambda one: (-one.strength, -one.probability)), gap, bool(examined)
    )


def _join_returns(episodes: list[Flagged], features: NDArray[np.float16], reach: int) -> list[Flagged]:
    """The capsule swings back and forth. A finding that is soon seen again in a like scene is one episode."""
    joined: list[Flagged] = []
    scenes, kept = Scenes(features).directions(np.array([one.best for one in episodes], np.int64)), None
    for episode, scene in zip(episodes, scenes, strict=True):
        last = joined[-1] if joined and episode.start - joined[-1].stop < reach else None
        if last and (last.task, last.label) == (episode.task, episode.label) and scene @ kept > _SAME_SCENE:
            stronger = max(last, episode, key=lambda one: one.strength)
            joined[-1] = replace(
                stronger, start=last.start, stop=episode.stop, flagged=last.flagged + episode.flagged
            )
        else:
            joined.append(episode)
        if joined[-1].best == episode.best:
            kept = scene
    return joined


def _without_twins(episodes: list[Flagged], gap: int, examined: bool) -> list[Flagged]:
    """One lesion often passes for two classes. It is listed once, under the stronger."""
    ranked: list[Flagged] = []
    by_best: dict[tuple[str, int], Flagged] = {}
    for episode in episodes:
        near = (by_best.get((episode.task, episode.best + step)) for step in range(-gap, gap + 1))
        twin = next(
            (one for one in near if one and one.start <= episode.start and episode.stop <= one.stop), None
        )
        if (
            examined
        ):  # Whatever their runs, two episodes from one look would show the reader one picture twice.
            twin = twin or by_best.get((episode.task, episode.best))
        if twin is None:
            ranked.append(episode)
            by_best.setdefault((episode.task, episode.best), episode)
        elif episode.label not in twin.also:
            twin.also.append(episode.label)
    return ranked
