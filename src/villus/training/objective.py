"""The loss: labels where there are any, a guide's guesses elsewhere, and likeness to a teacher's features."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from villus.labels import UNKNOWN, LabelTable
from villus.models import Floats
from villus.training.guidance import Guide
from villus.training.networks import Network

_GUESS_WEIGHT = 0.3  # Of a guessed label, beside 1 for a given one.
_SMOOTHING = 0.04
_MULTI_LABEL_WEIGHT = 1.5  # Of each class: a small lesion is learnt far more slowly than a whole scene.
_SAMPLE = 20_000


class Objective(nn.Module):
    """Wraps the network, so that one call gives the loss and one wrapper spreads it over processes."""

    def __init__(
        self,
        network: Network,
        table: LabelTable,
        chances: NDArray[np.float64],
        guides: Sequence[Guide] = (),
        teacher: Guide | None = None,
    ) -> None:
        super().__init__()
        self.network, self.table, self.guides, self.teacher = network, table, guides, teacher
        self.taught = {task: (labels.values == 1).any(axis=0) for task, labels in table.tasks.items()}
        sample = np.sort(np.random.default_rng(0).choice(len(table), _SAMPLE, p=chances))
        # Adding the log of each class's share in training leaves the network's own logits with equal priors.
        self.log_priors = {}
        for task in table.tasks:
            targets, weights = self.targets(task, sample)
            shares = (targets * weights).sum(axis=0) + 1
            # A task that only a guide teaches has equal priors already.
            self.log_priors[task] = torch.tensor(np.log(shares / shares.mean()) * self.taught[task].any())
        if teacher:
            seen = teacher.features[sample].astype(np.float32)
            self.centre, self.spread = seen.mean(axis=0), seen.std(axis=0) + 1e-3
            self.projection = nn.Linear(network.trunk.features, seen.shape[1])

    def targets(self, task: str, rows: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """What each class should be for these rows, and how much each cell counts."""
        labels = self.table.tasks[task]
        values = labels.values[rows]
        known = values != UNKNOWN
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            nothing = np.full(values.shape, np.nan, np.float32)
            guess = np.nanmean([nothing, *(guide.guess(task, labels, rows) for guide in self.guides)], axis=0)
        guessed, guess = ~np.isnan(guess), np.nan_to_num(guess)
        given = values.astype(np.float32)
        if not labels.multi_label:
            guessed = np.broadcast_to(guessed.any(axis=1, keepdims=True), guess.shape)
            guess /= guess.sum(axis=1, keepdims=True).clip(1e-9)
            # A class that the table never shows keeps the share that the guide gives it.
            untaught = guess * ~self.taught[task] / 2
            given = given * (1 - untaught.sum(axis=1, keepdims=True)) + untaught
        guess_weight = _GUESS_WEIGHT if self.taught[task].any() else 1.0
        return np.where(known, given, guess), np.where(known, 1, guess_weight * guessed).astype(np.float32)

    def forward(self, views: Tensor, rows: NDArray[np.int64]) -> Tensor:
        features, logits = self.network(views)
        loss = features.new_zeros((), dtype=torch.float32)
        for task, labels in self.table.tasks.items():
            targets, weights = (
                torch.from_numpy(array).to(views.device) for array in self.targets(task, rows)
            )
            said = logits[task].float()
            if labels.multi_label:
                cells = functional.binary_cross_entropy_with_logits(said, targets, weights, reduction="none")
                loss = loss + _MULTI_LABEL_WEIGHT * cells.sum(dim=1).mean()
            else:
                prior = self.log_priors[task].to(said)
                targets = (1 - _SMOOTHING) * targets + _SMOOTHING * prior.softmax(dim=0)
                loss = (
                    loss
                    + (
                        weights[:, 0] * functional.cross_entropy(said + prior, targets, reduction="none")
                    ).mean()
                )
        if self.teacher:
            wanted = torch.from_numpy((self.teacher.features[rows] - self.centre) / self.spread).to(
                views.device
            )
            loss = loss + 1 - functional.cosine_similarity(self.projection(features).float(), wanted).mean()
        return loss
