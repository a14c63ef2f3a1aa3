"""Notice a classifier that calls organs by the names of later ones, and take that bias out.

Its labels are then mostly wrong, yet its scores still step at each junction. So the exam is split into
stomach, small bowel and colon where the mean scores step, whatever they say.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.sections.priors import ENDS_IN, PHASES, SKIPS, STARTS_IN, Anatomy, Belief
from villus.sections.votes import Floats, Votes, sum_between

Array = NDArray[np.float64]

INDEPENDENT_BLOCKS = 100
"""What an exam's means are worth as evidence. Scores drift within an organ, so length adds little."""
LATE_COST, EARLY_COST = 4.0, 15.0
"""Log-odds against a section that is wholly called by a later, or an earlier, organ's name."""
STEP_COST = 1.5
"""Log-odds against a pylorus, so that drift in the small bowel is not taken for one."""
SOUND_LATE = 0.3
"""The share of votes that a sound classifier may give to later organs."""
_SOUND_BOWEL = 0.9
_BLOCKS = 200
_NEEDED = (0.9, 0.85, 0.92)
"""Less than the chain needs: this belief is already held back by `INDEPENDENT_BLOCKS`."""


@dataclass(frozen=True)
class Bias:
    steps: Belief
    """The exam as split at the steps. It has no entrance, which is too short to show in a mean."""
    fair: Floats | None
    """(4, images): scores without the bias, if a constant for each organ was enough to take it out."""


def find_bias(scores: Floats, votes: Votes) -> Bias | None:
    """None when the stomach and the small bowel are seldom called by the name of a later organ."""
    edges = np.unique(np.linspace(0, len(votes), _BLOCKS + 1).round().astype(np.intp))
    known, voting = scores.max(axis=1) > 0, scores.max(axis=0) > 0
    logs = np.log(scores + np.float32(1e-6))
    logs = (logs - logs[known].mean(axis=0)) * known[:, None]
    weight = votes.motion * voting
    sums, counts = sum_between(logs * weight, edges), sum_between(weight, edges)
    cast = sum_between(votes.shares, edges)
    steps = _steps(sums, counts, cast, edges)
    passed = steps.cumsum(axis=1)[:, :-1]
    beyond_stomach = (passed[0] >= 0.5) | (passed[0, 0] > 0.2)  # No stomach unless it is probable.
    organ = 1 + beyond_stomach + (passed[1] >= 0.5)
    member = np.eye(4)[organ].T
    seen = member @ cast
    if np.triu(seen, 1).sum() <= SOUND_LATE * seen[:3].sum():
        return None
    if (
        seen[2, 2] > _SOUND_BOWEL * seen[2].sum()
    ):  # Then a step inside it is no evidence of a miscalled stomach.
        return None

    phases = np.zeros((len(counts), PHASES))
    phases[:, 1:4] = np.c_[1 - passed[0], passed[0] - passed[1], passed[1]]
    entries = np.zeros((3, len(counts)))
    entries[1:, 1:] = steps[:, 1:-1]
    there = member @ counts > 0
    means = (member @ sums)[there] / (member @ counts)[there, None]
    own = np.eye(4)[there] - np.eye(4)[there].mean(axis=0)
    # Least squares for: a section's mean is the bias, plus `lift` on the section's own organ.
    lift = (own * means).sum() / (own**2).sum() if own.any() else 3 * logs.std(axis=1).mean()
    logs -= (means - lift * np.eye(4)[there]).mean(axis=0)[:, None].astype(np.float32)
    fair = np.exp(logs - logs.max(axis=0)) * known[:, None]
    fair *= voting / np.maximum(fair.sum(axis=0), 1e-30)
    seen = member @ sum_between((fair == fair.max(axis=0)) * weight, edges)
    cured = np.all(np.triu(seen, 1).sum(axis=1) <= SOUND_LATE * seen.sum(axis=1))
    cured &= np.trace(seen) > 0.6 * seen.sum()
    return Bias(Belief(edges, phases, entries, _NEEDED), fair if cured else None)


def _steps(sums: Array, counts: Array, cast: Array, edges: NDArray[np.intp]) -> Array:
    """(2, edges): the probability that the small bowel, and the colon, begins at each edge, ends included."""
    last = len(counts)
    pylorus, valve = np.triu_indices(last + 1)
    cuts = np.stack([np.zeros_like(pylorus), pylorus, valve, np.full_like(valve, last)])

    def sections(values: Array) -> Array:
        """(3, splits, ...): the sums over each section of every split."""
        return np.diff(np.cumsum(np.insert(values, 0, 0, axis=0), axis=0)[cuts], axis=0)

    size = np.maximum(sections(counts), 1e-9)
    means = sections(sums) / size[..., None]
    squares = (sums**2).sum(axis=1) @ (1 / np.maximum(counts, 1e-9))
    spread = squares - (sums.sum(axis=0) ** 2).sum() / counts.sum()
    left = np.maximum(squares - (np.einsum("ksd,ksd->ks", means, means) * size).sum(axis=0), 0)
    score = -INDEPENDENT_BLOCKS / 2 * np.log(left + 0.05 * spread + 1e-3 * counts.sum())

    shares = sections(cast)
    shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1e-9)
    late = np.stack([share[:, organ + 1 :].sum(axis=1) for organ, share in enumerate(shares, 1)])
    early = np.stack([share[:, :organ].sum(axis=1) * (organ > 1) for organ, share in enumerate(shares, 1)])
    score -= LATE_COST * late.max(axis=0) + (EARLY_COST * early + 1000 * (early > 0.5)).sum(axis=0)

    there = np.diff(cuts, axis=0) > 0
    first, final = there.argmax(axis=0) + 1, 3 - there[::-1].argmax(axis=0)
    density = np.log(Anatomy(edges[-1]).entry_density(edges) * edges[-1] / last)
    score += np.log(np.r_[0, STARTS_IN[:2].sum(), STARTS_IN[2:]][first] * ENDS_IN[final])
    score += np.where(there[0] & (final > 1), density[1, pylorus], 0)
    score += np.where(there[1] & there[2], density[2, valve], 0)
    score += np.where(there[0] & ~there[1] & there[2], np.log(SKIPS), 0)
    rises = np.diff(means @ np.arange(4), axis=0) > 0
    score -= (there[:-1] * there[1:] * np.where(rises, np.array([[STEP_COST], [0.0]]), 10)).sum(axis=0)
    chance = np.exp(score - score.max())
    chance /= chance.sum()
    return np.stack([np.bincount(cut, chance, last + 1) for cut in (pylorus, valve)])
