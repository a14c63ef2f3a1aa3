"""Heads: what turns a frame's features into probabilities, in NumPy."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Head:
    """A linear layer. `weight` is (classes, features); calibration is already folded in."""

    weight: Floats
    bias: Floats
    multi_label: bool = False

    def logits(self, features: NDArray[np.floating]) -> Floats:
        return np.asarray(features, np.float32) @ self.weight.T + self.bias

    def probabilities(self, features: NDArray[np.floating]) -> Floats:
        return activate(self.logits(features), self.multi_label)


@dataclass(frozen=True)
class LookHead(Head):
    """What teaching adds to a task's log-odds at a second look.

    It reads the trunk's features, and the look's after those if its weights are wider.
    """

    spots: dict[str, Floats] = field(default_factory=dict)
    """For each class that was taught from boxes: a weight for each channel of a patch, then half a box's usual
    side as a share of the view. The score of an image's highest patches is added too."""

    def spot_keys(self) -> dict[str, str]:
        """For each of those classes, the name under which a look keeps what these very weights found."""
        return {
            name: f"{name} {hashlib.sha256(one.tobytes()).hexdigest()[:12]}"
            for name, one in self.spots.items()
        }


def activate(logits: NDArray[np.floating], multi_label: bool) -> Floats:
    """Logits to probabilities: each class alone if several may hold at once, else summing to 1."""
    if multi_label:
        return (0.5 + 0.5 * np.tanh(logits / 2)).astype(np.float32)
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return (raised / raised.sum(axis=1, keepdims=True)).astype(np.float32)


def log_odds(chance: Floats) -> Floats:
    """Probabilities of a multi-label task back to logits, within about 14 of zero."""
    chance = chance.clip(1e-6, 1 - 1e-6)
    return np.log(chance / (1 - chance))


@dataclass(frozen=True)
class Familiarity:
    """Where the training frames lie among the features: Gaussians that share one covariance.

    `axes` whitens features, and `centres` are already whitened. `stranger` is a linear score that is
    positive for the made-up non-capsule pictures shown in training.
    """

    axes: Floats
    centres: Floats
    limit: Floats
    stranger: Floats

    def distance(self, features: NDArray[np.floating]) -> Floats:
        points = np.asarray(features, np.float32) @ self.axes
        squares = (self.centres**2).sum(axis=1) - 2 * points @ self.centres.T
        return np.sqrt(np.maximum(squares.min(axis=1) + (points**2).sum(axis=1), 0))

    def strangeness(self, features: NDArray[np.floating]) -> Floats:
        return np.asarray(features, np.float32) @ self.stranger[:-1] + self.stranger[-1]

    def unfamiliar(self, features: NDArray[np.floating]) -> NDArray[np.bool_]:
        return (self.distance(features) > self.limit) | (self.strangeness(features) > 0)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Made-up features like those of training, with which a new head rehearses what the old one knew."""
        points = self.centres[np.arange(count) % len(self.centres)]
        points = points + rng.standard_normal(points.shape, np.float32)
        return (points @ np.linalg.pinv(self.axes)).astype(np.float32)
