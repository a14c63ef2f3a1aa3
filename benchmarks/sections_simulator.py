"""Real organ boundaries, and simulated classifiers' scores along them."""

import csv
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter
from scipy.special import softmax

from villus.tables import class_name
from villus.vocabulary import LANDMARKS, ORGANS

Organs = NDArray[np.int8]
Scores = NDArray[np.float64]
LONGEST_WRONG_RUN = 400


def real_boundaries(data: Path, part: str) -> dict[str, Organs]:
    """`tune`: Galar 1 to 60 and every fourth Rhode Island exam. `test`: Galar 61 to 80 and the others."""
    exams: dict[str, list[int]] = {}
    with (data / "sections" / "galar.csv").open() as file:
        for row in csv.DictReader(file):
            if row["section"] != "none" and (int(row["exam_id"]) > 60) == (part == "test"):
                organ = ORGANS.index(class_name("organ", row["section"]))
                length = int(row["end_index"]) - int(row["start_index"]) + 1
                exams.setdefault(f"galar-{row['exam_id']}", []).extend([organ] * length)
    organs = {name: np.array(exam, np.int8) for name, exam in exams.items()}
    with (data / "sections" / "rhode_island.csv").open() as file:
        for place, row in enumerate(csv.DictReader(file)):
            images = int(row["total_frames"])
            entries = [int(row[name] or (images if name == "first_colon" else 0)) for name in LANDMARKS]
            if (place % 4 > 0) == (part == "test") and entries == sorted(entries) and entries[-1] <= images:
                organ = np.searchsorted(entries, np.arange(images), side="right")
                organs[f"rhode-{row['exam_id']}"] = organ.astype(np.int8)
    return organs


def seeded(*names: object) -> Generator:
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


def scattered(truth: Organs, rng: Generator) -> Scores:
    """95% to 98.5% right, with wrong runs anywhere."""
    return _soft(_shown(truth, rng, near_junctions=0), truth, rng)


def junctions(truth: Organs, rng: Generator) -> Scores:
    """The same, with two more wrong runs near each junction on average, where organs look alike."""
    return _soft(_shown(truth, rng, near_junctions=2), truth, rng)


def hard(truth: Organs, rng: Generator) -> Scores:
    """The decisions of `junctions` as 0 and 1. In some stretches it abstains; some frames tie."""
    scores = np.eye(4)[_shown(truth, rng, near_junctions=2)]
    tied = np.flatnonzero(rng.random(len(truth)) < 0.005)
    scores[tied, rng.integers(4, size=len(tied))] = 1
    for start in rng.integers(len(truth), size=1 + len(truth) // 5000):
        scores[start : start + rng.integers(10, 200)] = 1
    return scores / scores.sum(axis=1, keepdims=True)


def drifting(truth: Organs, rng: Generator) -> Scores:
    """Logits that fade from one organ to the next under slow and fast noise; 95% to 98.5% right."""
    signal, noise = _faded(truth, rng), _noise(len(truth), rng)
    strength = _solve(lambda x: _accuracy(x * signal + noise, truth), rng.uniform(0.95, 0.985), 0, 12)
    return softmax(1.5 * (strength * signal + noise), axis=1)


def biased_logits(truth: Organs, rng: Generator) -> Scores:
    """A weaker `drifting`, pushed towards later organs until it is 16% to 55% right, or as near as can be."""
    logits = rng.uniform(1.5, 3) * _faded(truth, rng) + _noise(len(truth), rng)
    target = rng.uniform(0.16, 0.55)
    push = _solve(lambda x: -_accuracy(logits + x * np.arange(4), truth), -target, 0, 5)
    return softmax(logits + push * np.arange(4), axis=1)


def biased_runs(truth: Organs, rng: Generator) -> Scores:
    """In runs of up to 400 frames it names a later organ, so that 16% to 55% are right if that can be."""
    lengths = _run_lengths(len(truth), rng)
    run = np.repeat(np.arange(len(lengths)), lengths)[: len(truth)]
    luck, leap = rng.random(len(lengths))[run], rng.choice([-1, 1, 2], len(lengths), p=[0.1, 0.7, 0.2])[run]

    def shown(share: float) -> NDArray[np.int64]:
        return np.clip(truth + leap * (luck < share), 0, 3)

    share = _solve(lambda x: -np.mean(shown(x) == truth), -rng.uniform(0.16, 0.55), 0, 0.9)
    return _soft(shown(share), truth, rng)


def biased_hard(truth: Organs, rng: Generator) -> Scores:
    """`biased_logits` as 0 and 1 for each organ alone, so that a frame may get two organs or none."""
    return (biased_logits(truth, rng) > 0.38).astype(float)


def weak(truth: Organs, rng: Generator) -> Scores:
    """Like the bundled first pass at other hospitals: it misses up to half of the stomach and the colon, and
    calls a fifth of the small bowel stomach near its start or colon near its end."""
    lengths = _run_lengths(len(truth), rng)
    run = np.repeat(np.arange(len(lengths)), lengths)[: len(truth)]
    along = np.cumsum(truth == 2) / max(np.sum(truth == 2), 1)
    missed = rng.uniform([0.2, 0.05, 0.1, 0.1], [0.6, 0.3, 0.3, 0.55])[truth]
    missed *= np.where(truth == 2, 0.4 + 0.4 * (1 - along) ** 4 + 1.6 * along**2, 1)
    other = np.where(
        truth == 2, np.where(rng.random(len(lengths))[run] < 1.5 * along, 3, 1), 2 - (truth == 0)
    )
    return _soft(np.where(rng.random(len(lengths))[run] < missed, other, truth), truth, rng)


CLASSIFIERS = {
    "sound": (scattered, junctions, hard, drifting),
    "weak": (weak,),
    "biased": (biased_logits, biased_runs, biased_hard),
}


def _run_lengths(images: int, rng: Generator) -> NDArray[np.int64]:
    """More than enough runs to fill the exam: a median of 12 frames, and 1 in 40 at the longest."""
    return np.clip(rng.lognormal(2.5, 1.8, images // 10 + 50), 1, LONGEST_WRONG_RUN).astype(np.int64)


def _shown(truth: Organs, rng: Generator, *, near_junctions: int) -> Organs:
    images, shown = len(truth), truth.copy()
    budget = rng.uniform(0.015, 0.05) * images
    lengths = iter(_run_lengths(images, rng))
    furthest = np.maximum.accumulate(truth)
    for junction in np.flatnonzero(np.diff(furthest)) + 1:
        before, after = furthest[junction - 1], furthest[junction]
        reach = min((0, 4, 60, 150)[after], images / 100)
        for _ in range(rng.poisson(near_junctions)):
            start = max(0, junction + round(rng.laplace(0, reach)))
            length = min(next(lengths), round(2 * reach))
            span = slice(max(0, start - length // 2), start + (length + 1) // 2)
            shown[span] = after if start < junction else before
    flipped = np.flatnonzero(rng.random(images) < 0.003)
    shown[flipped] = (truth[flipped] + rng.integers(1, 4, len(flipped))) % 4
    budget -= np.sum(shown != truth)
    for length in lengths:
        if budget <= 0:
            break
        length = min(length, int(budget) + 1)
        start = rng.integers(1 - length, images)
        span = slice(max(start, 0), start + length)
        odds = np.array([0.0, 1, 0.25, 0.1])[abs(np.arange(4) - truth[span][0])]
        flicker = rng.random(len(truth[span])) < rng.choice([0, 0, 0.2])
        shown[span] = np.where(flicker, truth[span], rng.choice(4, p=odds / odds.sum()))
        budget -= np.sum(shown[span] != truth[span])
    return shown


def _soft(shown: NDArray[np.integer], truth: Organs, rng: Generator) -> Scores:
    """Wrong runs are on average less sure, by an amount that differs from one classifier to the next."""
    run = np.r_[0, np.cumsum(np.diff(shown) != 0)]
    doubt = rng.uniform(0, 1) * rng.random(run[-1] + 1)[run] * (shown != truth)
    logits = rng.uniform(3.5, 6) * (np.eye(4)[shown] + 0.8 * doubt[:, None] * np.eye(4)[truth])
    return softmax(logits + rng.normal(0, 0.5, logits.shape), axis=1)


def _faded(truth: Organs, rng: Generator) -> Scores:
    """One-hot organs, except that the pylorus and the valve are crossed gradually."""
    passed = (truth[:, None] > np.arange(3)).astype(float)
    for junction, width in enumerate((3, 60, 200)):
        passed[:, junction] = uniform_filter1d(passed[:, junction], 1 + int(width * rng.lognormal(0, 0.7)))
    return -np.diff(np.c_[np.ones(len(truth)), passed, np.zeros(len(truth))], axis=1)


def _noise(images: int, rng: Generator) -> Scores:
    total = np.zeros((images, 4))
    for memory, size in ((1, 0.45), (15, 0.55), (200, 0.7)):
        kept = np.exp(-1 / memory)
        shocks = rng.standard_normal((images, 4))
        shocks[1:] *= np.sqrt(1 - kept**2)
        total += size * lfilter([1], [1, -kept], shocks, axis=0)
    return total


def _accuracy(logits: Scores, truth: Organs) -> float:
    return float(np.mean(logits.argmax(axis=1) == truth))


def _solve(rising: Callable[[float], float], target: float, low: float, high: float) -> float:
    for _ in range(9):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < target else (low, middle)
    return high
