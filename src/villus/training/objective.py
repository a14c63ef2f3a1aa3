"""The loss: labels where there are any, a guide's guesses elsewhere, boxes, and likeness to a teacher's features."""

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
from villus.training.lesions import Frame, has_boxes
from villus.training.locating import as_shown, gaps_to_boxes, locating_loss, stack_spots
from villus.training.networks import Network

_GUESS_WEIGHT = 0.3  # Of a guessed label, beside 1 for a given one.
_SMOOTHING = 0.04
_MULTI_LABEL_WEIGHT = 0.6  # Of each class, beside 1 for a whole single-label task.
_LOCATING_WEIGHT = 0.4
_SAMPLE = 20_000


def equal_priors_loss(
    logits: Tensor, targets: Tensor, log_priors: Tensor, smoothing: float = _SMOOTHING
) -> Tensor:
    """Each row's cross-entropy. Adding the log of each class's share in training leaves the network's own logits
    with equal priors."""
    targets = (1 - smoothing) * targets + smoothing * log_priors.softmax(dim=-1)
    return functional.cross_entropy(logits + log_priors, targets, reduction="none")


class Objective(nn.Module):
    """Wraps the network, so that one call gives the loss and one wrapper spreads it over processes."""

    def __init__(
        self,
        network: Network,
        table: LabelTable,
        chances: NDArray[np.float64],
        guides: Sequence[Guide] = (),
        teacher: Guide | None = None,
        *,
        plain: bool = False,
    ) -> None:
        """A `plain` loss neither smooths the labels nor allows for the classes' shares."""
        super().__init__()
        self.smoothing = 0.0 if plain else _SMOOTHING
        self.network, self.table, self.guides, self.teacher = network, table, guides, teacher
        self.taught = {task: (labels.values == 1).any(axis=0) for task, labels in table.tasks.items()}
        sample = np.sort(np.random.default_rng(0).choice(len(table), _SAMPLE, p=chances))
        self.log_priors = {}
        for task, labels in table.tasks.items():
            given = sample[labels.known[sample]]
            shares = self.targets(task, given, labels.values[given])[0].sum(axis=0) + 1
            self.log_priors[task] = torch.tensor(
                np.zeros_like(shares) if plain else np.log(shares / shares.mean())
            )
        self.boxed = has_boxes(table)
        self.cell_bias = None
        if self.boxed and network.trunk.pooling == "mean_max":
            self.cell_bias = nn.Parameter(torch.full((len(table.tasks["findings"].classes),), -6.0))
        if teacher:
            seen = teacher.features[sample].astype(np.float32)
            self.centre, self.spread = seen.mean(axis=0), seen.std(axis=0) + 1e-3
            self.projection = nn.Linear(network.trunk.features, seen.shape[1])

    def targets(self, task: str, rows: NDArray[np.int64], values: NDArray[np.int8]) -> tuple[Floats, Floats]:
        """What each class should be for these rows, and how much each cell counts."""
        labels = self.table.tasks[task]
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

    def forward(self, rows: NDArray[np.int64], frames: Sequence[Frame]) -> Tensor:
        device = next(self.parameters()).device
        views = torch.from_numpy(np.stack([frame.view for frame in frames])).to(device)
        features, logits, spatial = self.network(views)
        loss = features.new_zeros((), dtype=torch.float32)
        for task, labels in self.table.tasks.items():
            values = labels.values[rows]
            if task == "findings" and self.boxed:
                values = as_shown(values, frames)
                if self.cell_bias is not None:
                    # The head's own weights on each cell: this is the heat map that users see.
                    kernel = self.network.heads[task].get_parameter("weight").unflatten(1, (2, -1)).sum(dim=1)
                    cells = functional.conv2d(spatial, kernel[..., None, None], self.cell_bias)
                    gaps = gaps_to_boxes(stack_spots([one.spots for one in frames]).to(device), cells.shape)
                    shown = torch.from_numpy(values).to(device)
                    loss = loss + _LOCATING_WEIGHT * locating_loss(cells, shown, gaps)
            targets, weights = (torch.from_numpy(one).to(device) for one in self.targets(task, rows, values))
            said = logits[task].float()
            if labels.multi_label:
                cells = functional.binary_cross_entropy_with_logits(said, targets, weights, reduction="none")
                loss = loss + _MULTI_LABEL_WEIGHT * cells.sum(dim=1).mean()
            else:
                # A guide's guesses are for equal priors already.
                given = torch.from_numpy((values != UNKNOWN).any(axis=1, keepdims=True)).to(device)
                priors = self.log_priors[task].to(said) * given
                misses = equal_priors_loss(said, targets, priors, self.smoothing)
                loss = loss + (weights[:, 0] * misses).mean()
        if self.teacher:
            wanted = torch.from_numpy((self.teacher.features[rows] - self.centre) / self.spread).to(device)
            loss = loss + 1 - functional.cosine_similarity(self.projection(features).float(), wanted).mean()
        return loss
