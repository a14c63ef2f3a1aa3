"""A hidden Markov chain over where the capsule is and how the classifier is erring.

A state is a phase (the organ, and whether the capsule has been further) and a mode (the classifier is
right, or is in a short or long run in which the organ looks like something else). A wrong run is paid
for when it starts, and little for its length; so a stretch of wrong scores is weak evidence, as it
is in real exams. How often and how long this classifier errs is learned from the exam itself.

The chain steps over cells of images, not over images, which keeps its cost nearly flat in exam length.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from villus.sections.baselines import best_ordered_path
from villus.sections.priors import FURTHEST, ORGAN, PHASES, Anatomy, Belief

Array = NDArray[np.float64]

TEMPER = (0.9, 0.5)
"""What a vote is worth within a run, among key frames and in a whole exam: neighbours are not independent."""
JUNCTION_AFFINITY = 5.0
"""How much likelier a junction is inside a stretch that looks like both of its organs."""
PRIOR_WRONG = 0.02
"""The share of images expected in wrong runs, before the exam is seen."""
LONG_RUN = 110
"""The mean length of a long wrong run in a whole exam. Real ones reach about 400."""

_PURE = np.eye(4)
_BLENDS = np.vstack([_PURE, (_PURE[:-1] + _PURE[1:]) / 2, np.full(4, 0.25)])
"""The looks: each organ, each pair of neighbours, and noise."""
_MODES = 15
_LOOK = np.array([[organ, *np.delete(np.arange(8), organ).repeat(2)] for organ in range(4)])
"""Each organ's look in each mode: its own first, then every other one twice, short and long."""
_LONG = np.tile([0, 1], 7)
_NEARNESS = np.array([[0.3 ** abs(blend @ np.arange(4) - organ) for blend in _BLENDS] for organ in range(4)])
_NEARNESS[:, 4:] *= 0.3
_TINY = 1e-140


@dataclass(frozen=True)
class Errors:
    """How a classifier errs on one exam."""

    confusion: Array
    """(4, 4): how the votes fall while each organ looks like itself."""
    rates: Array
    """(4, 14): for each organ, wrong runs of each look and length that start, per vote."""
    lengths: Array
    """The mean length of short and of long wrong runs, in votes."""

    @classmethod
    def first_guess(cls, cells: "Cells") -> "Errors":
        """The usual wrong runs, and each organ's look under the plain ordered fit."""
        long = float(np.clip(cells.edges[-1] / 50, 2, LONG_RUN))
        lengths = np.array([max(long / 10, 1), long])
        odds = np.take_along_axis(_NEARNESS, _LOOK[:, 1:], axis=1) * np.array([0.3, 0.7])[_LONG]
        rates = PRIOR_WRONG * odds / odds.sum(axis=1, keepdims=True) / lengths[_LONG]
        seen = _PURE[best_ordered_path(cells.votes, switch=1)].T @ cells.votes
        seen += long / 2 * (0.98 * _PURE + 0.005)
        return cls(seen / seen.sum(axis=1, keepdims=True), rates, lengths)


@dataclass(frozen=True)
class Cells:
    edges: NDArray[np.intp]
    votes: Array
    choices: Array
    """For each inner edge, how many images it stands for as the place of a junction."""


@dataclass(frozen=True)
class Posterior:
    cells: Cells
    states: Array
    """(cells, phases, modes): the probability of each state."""
    entries: Array
    """(3, cells): the probability that each landmark is the first image of each cell."""
    onsets: Array
    """(phases, 14): the expected number of wrong runs."""

    def belief(self) -> Belief:
        return Belief(self.cells.edges, self.states.sum(axis=2), self.entries)


def infer(cells: Cells, errors: Errors, anatomy: Anatomy) -> Posterior:
    """Forward and backward over the cells."""
    count = len(cells.votes)
    within, onward = _transitions(errors, anatomy)
    fit = _fit(cells, errors, anatomy)
    # The anatomy allows few first entries, each with a weight that depends on its place in the exam.
    weights = anatomy.entry_density(cells.edges[1:-1]) * cells.choices
    steps = np.concatenate([within[None], onward])
    mix = np.vstack([np.ones(count - 1), weights]).T.copy()
    flat, flat_back = np.hstack(list(steps)), np.hstack(list(steps.transpose(0, 2, 1)))
    shape = steps.shape[:2]

    forward, backward = np.empty_like(fit), np.empty_like(fit)
    state = (anatomy.start[:, None] * _occupancy(errors)[ORGAN]).ravel()
    for cell in range(count):
        state = state * fit[cell]
        forward[cell] = state = state / state.sum() + _TINY
        if cell < count - 1:
            state = mix[cell] @ (state @ flat).reshape(shape)
    state = anatomy.end.repeat(_MODES)
    for cell in reversed(range(count)):
        backward[cell] = state = state / state.sum() + _TINY
        if cell:
            state = mix[cell - 1] @ ((state * fit[cell]) @ flat_back).reshape(shape)

    states = forward * backward
    states /= states.sum(axis=1, keepdims=True)
    before, after = forward[:-1], backward[1:] * fit[1:]
    flows = mix.T[:, :, None] * (before @ steps) * after
    total = flows.sum(axis=(0, 2))
    entries = np.c_[np.zeros(3), flows[1:].sum(axis=2) / total]
    moves = (within * (before.T @ (after / total[:, None]))).reshape(PHASES, _MODES, PHASES, _MODES)
    onsets = np.einsum("ppm->pm", moves[:, 0])[:, 1:]
    return Posterior(cells, states.reshape(count, PHASES, _MODES), entries, onsets)


def learn(posterior: Posterior, prior: Errors) -> Errors:
    """One step of expectation-maximisation, shrunk towards `prior` where the exam says little."""
    member = _PURE[ORGAN].T
    right = member @ (posterior.states[:, :, 0].T @ posterior.cells.votes)
    time = member @ np.einsum("cpm,c->pm", posterior.states, posterior.cells.votes.sum(axis=1))
    onsets = member @ posterior.onsets
    # First how error-prone the classifier is on the whole, then which errors it makes in which organ.
    spent, runs, expected = (
        np.bincount(_LONG, amount.sum(axis=0)) for amount in (time[:, 1:], onsets, time[:, :1] * prior.rates)
    )
    rates = prior.rates * ((runs + 1) / (expected + 1))[_LONG]
    patience = 3 / rates.sum(axis=1, keepdims=True)  # The votes in which three runs are due.
    rates = (onsets + patience * rates) / (time[:, :1] + patience)
    lengths = np.maximum((spent + 20 * prior.lengths) / (runs + 20), prior.lengths)
    confusion = right + 2 * prior.lengths[1] * prior.confusion
    return Errors(confusion / confusion.sum(axis=1, keepdims=True), rates, lengths)


def _occupancy(errors: Errors) -> Array:
    """(4, modes): the share of each organ's images that are spent in each mode."""
    shares = np.c_[np.ones(4), errors.rates * errors.lengths[_LONG]]
    return shares / shares.sum(axis=1, keepdims=True)


def _fit(cells: Cells, errors: Errors, anatomy: Anatomy) -> Array:
    """(cells, states): the likelihood of each cell's votes, and of staying in the state throughout."""
    temper = np.interp(anatomy.images, (200, 2000), TEMPER)
    looks = temper * cells.votes @ np.log(_BLENDS @ errors.confusion + 0.002).T
    leaving = np.c_[errors.rates.sum(axis=1), np.tile(1 / errors.lengths[_LONG], (4, 1))][ORGAN]
    leaving += anatomy.turns.sum(axis=1, keepdims=True)
    logs = looks[:, _LOOK[ORGAN].ravel()] - np.outer(cells.votes.sum(axis=1), leaving.ravel())
    return np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -60))


def _transitions(errors: Errors, anatomy: Anatomy) -> tuple[Array, Array]:
    """The moves that can happen anywhere, and for each landmark those that make it."""
    occupancy = _occupancy(errors)
    # Across a junction the classifier starts afresh, or a look that is neither organ's carries on.
    carried = (_LOOK[:, :, None, None] == _LOOK) & (np.r_[-1, _LONG][:, None, None] == np.r_[-2, _LONG])
    shows = _BLENDS[_LOOK] > 0
    blended = shows & shows[np.arange(4), :, np.arange(4)][..., None]
    crossing = occupancy + carried * np.where(blended, JUNCTION_AFFINITY, 0.5)[..., None]
    crossing = crossing[ORGAN][:, :, ORGAN]

    within = crossing * anatomy.turns[:, None, :, None]
    for phase, organ in enumerate(ORGAN):
        modes = within[phase, :, phase]
        modes[1:] = occupancy[organ] / errors.lengths[_LONG, None]
        modes[0, 1:] = errors.rates[organ]
        np.fill_diagonal(modes, 1)
    entering = [anatomy.entries * (organ == FURTHEST) for organ in (1, 2, 3)]
    onward = np.stack([crossing * odds[:, None, :, None] for odds in entering])
    states = PHASES * _MODES
    return within.reshape(states, states), onward.reshape(3, states, states)
