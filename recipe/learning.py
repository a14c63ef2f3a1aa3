"""Train either network on the views: from their labels, and from a teacher's answers."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from learners import SCENES, Answers, Large, Small
from torch import Tensor, nn
from torch.nn import functional
from views import Views, draw

from villus.progress import Progress, silent

_HEAT = 2.0  # The temperature of distillation.
_GRID = 8  # Of the teacher's features, as they are kept.
_SMOOTHING = 0.04


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How long and how fast a network learns."""

    draws: int
    batch: int
    rate: float
    backbone_rate: float = 0.0
    answers: float = 0.0
    """The weight of likeness to the teacher's answers, beside 1 for the labels."""
    features: float = 0.0
    """The same for its features."""
    scenes: float = 1.0
    seed: int = 0
    graph: bool = True


def _mixed(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


@torch.no_grad()
def answers_of(network: Large | Small, pixels: Tensor) -> Views:
    """What a network says of each view, under the names that `learn` reads a teacher's answers from."""
    device, kept = next(network.eval().parameters()).device, {}
    size = 256 if device.type == "cuda" else 16
    for start in range(0, len(pixels), size):
        with _mixed(device):
            said = network(pixels[start : start + size].to(device).permute(0, 3, 1, 2))
        parts = said.logits | {
            "cells": said.cells,
            "features": functional.adaptive_avg_pool2d(said.features, _GRID),
        }
        for name, part in parts.items():
            if not start:
                kept[name] = part.new_empty((len(pixels), *part.shape[1:]), dtype=torch.float16)
            kept[name][start : start + size] = part
    return {f"said {name}": values for name, values in kept.items()}


def learn(network: Large | Small, views: Views, plan: Plan, progress: Progress = silent) -> None:
    """Train in place, where the views lie."""
    device, count = views["pixels"].device, len(views["pixels"])
    torch.manual_seed(plan.seed)
    network.to(device)
    loss_of = _Loss(network, views, plan).to(device).train()
    groups: dict[tuple[float | None, bool], list[nn.Parameter]] = {}
    for name, weight in loss_of.named_parameters():
        pace = network.pace_of(name.removeprefix("network."))
        groups.setdefault((pace, weight.ndim > 1), []).append(weight)
    settings = [
        {"params": weights, "weight_decay": 0.05 * kernels, "lr": torch.zeros((), device=device)}
        for (_, kernels), weights in groups.items()
    ]
    optimiser = torch.optim.AdamW(settings, fused=True, capturable=device.type == "cuda")
    chosen = torch.arange(plan.batch, device=device)

    def step() -> None:
        optimiser.zero_grad()
        loss_of(draw(views, chosen)).backward()
        nn.utils.clip_grad_norm_(loss_of.parameters(), 5.0, foreach=True)
        optimiser.step()

    take = _as_graph(step) if device.type == "cuda" and plan.graph else step
    steps = plan.draws // plan.batch
    order = torch.cat([torch.randperm(count) for _ in range(plan.draws // count + 1)]).to(device)
    for number, batch in enumerate(order.split(plan.batch)[:steps], 1):
        done = number / steps
        fall = (1 + math.cos(math.pi * done)) / 2
        for (pace, _), group in zip(groups, optimiser.param_groups, strict=True):
            # A backbone starts late, so that a head that knows nothing yet cannot spoil it.
            peak, rise = (
                (plan.rate, done / 0.03) if pace is None else (plan.backbone_rate * pace, done / 0.1 - 0.3)
            )
            group["lr"].fill_(peak * min(1.0, max(0.0, rise)) * fall)
        chosen.copy_(batch)
        take()
        progress("Training", number, steps)
    network.eval()


def _as_graph(step: Callable[[], None]) -> Callable[[], None]:
    """The same step as one CUDA graph. Python would take longer to start its kernels than they take to run."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # At a rate of zero.
            step()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


class _Loss(nn.Module):
    def __init__(self, network: Large | Small, views: Views, plan: Plan) -> None:
        super().__init__()
        self.network, self.plan = network, plan
        # Adding the log of each class's share leaves the network's own logits with equal priors.
        self.priors = {task: ((views[task] == 1).sum(dim=0) + 1).log().log_softmax(0) for task in SCENES}
        if plan.features:
            own = answers_of(network, views["pixels"][:1])["said features"].shape[1]
            self.projection = nn.Conv2d(own, views["said features"].shape[1], 1)

    def forward(self, batch: Views) -> Tensor:
        with _mixed(batch["pixels"].device):
            said = self.network(batch["pixels"])
        loss = self.network.findings_loss(said, batch)
        for task, prior in self.priors.items():
            shown = (batch[task] == 1).float()
            wanted = (1 - _SMOOTHING) * shown + _SMOOTHING * prior.exp() * shown.sum(dim=1, keepdim=True)
            loss = loss + self.plan.scenes * functional.cross_entropy(said.logits[task] + prior, wanted)
        if self.plan.answers:
            loss = loss + self.plan.answers * self._unlike_answers(said, batch)
        if self.plan.features:
            own = self.projection(functional.adaptive_avg_pool2d(said.features.float(), _GRID))
            unlike = 1 - functional.cosine_similarity(own, batch["said features"].float()).mean()
            loss = loss + self.plan.features * unlike
        return loss

    def _unlike_answers(self, said: Answers, batch: Views) -> Tensor:
        cells = functional.adaptive_max_pool2d(batch["said cells"].float(), said.cells.shape[-1])
        loss = _unlike_odds(said.logits["findings"], batch["said findings"].float())
        loss = loss + 4 * _unlike_odds(said.cells, cells)
        for task in SCENES:
            wanted = (batch[f"said {task}"].float() / _HEAT).softmax(dim=1)
            loss = loss + self.plan.scenes * functional.cross_entropy(said.logits[task] / _HEAT, wanted) / 2
        return _HEAT**2 * loss


def _unlike_odds(own: Tensor, wanted: Tensor) -> Tensor:
    """Summed over the classes, and averaged over views and cells."""
    return functional.binary_cross_entropy_with_logits(own / _HEAT, (wanted / _HEAT).sigmoid()) * own.shape[1]
