"""The training loop, with checkpoints."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from villus.cores import usable_cores
from villus.errors import VillusError
from villus.evaluation.metrics import measure
from villus.labels import LabelTable
from villus.models import Floats
from villus.progress import Progress, silent
from villus.training.batches import Batches, chances, plain_views
from villus.training.checkpoints import save_checkpoint
from villus.training.guidance import Guide
from villus.training.networks import Network, is_segui
from villus.training.objective import Objective
from villus.training.plateau import Plateau
from villus.training.processes import Process
from villus.training.segui.networks import WIDE_SCALE
from villus.training.settings import Settings

_SAVE_EVERY_S = 120
_MOST_CHECKS = 8  # Looks at the validation frames, in a whole run.

History = list[dict[str, float]]
"""For each epoch: `epoch`, `loss` and, when measured, each task's headline figure on `val`."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """What a fit needs beyond its network, frames and settings."""

    checkpoint: Path | None = None
    val: LabelTable | None = None
    guides: Sequence[Guide] = ()
    teacher: Guide | None = None
    plateau: Plateau | None = None
    """Sets the learning rate and ends the run. The settings' epochs are then only a limit."""
    keep_statistics: bool = False
    """Leave batch normalisation as it is: a small table's statistics would displace those of a large one."""
    process: Process = field(default_factory=lambda: Process(torch.device("cpu")))
    progress: Progress = silent


def fit(network: Network, table: LabelTable, settings: Settings, run: Run | None = None) -> History:
    """Train `network` in place on every row of `table`, resuming from the run's checkpoint if there is one."""
    run = run or Run()
    process, paper, cuda = run.process, settings.schedule == "paper", run.process.device.type == "cuda"
    size = (
        max(min(settings.batch_size or (128 if paper else 48), len(table)) // process.count, 2)
        * process.count
    )
    batches = Batches(
        table,
        np.full(len(table), 1 / len(table)) if paper else chances(table),
        network.trunk.side,
        size,
        settings.augment,
        settings.seed,
        process.rank,
        process.count,
    )
    steps = settings.epochs * batches.per_epoch
    objective = Objective(network, table, batches.chances, run.guides, run.teacher, plain=paper)
    objective.to(process.device)
    if network.trunk.pooling == "mean_max":
        objective.to(memory_format=torch.channels_last)
    optimiser = _optimiser(objective, settings)
    plateau = run.plateau
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: plateau.pace(step) if plateau else _pace(step / steps, steps, paper)
    )
    # The weights are averaged over the last 4% of the run, or half the time between two looks.
    decay = (
        0.0 if paper else max(0.0, 1 - (2 / (plateau.every * batches.per_epoch) if plateau else 25 / steps))
    )
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    half = torch.bfloat16 if not cuda or torch.cuda.is_bf16_supported(False) else torch.float16
    # Seguí's networks are nearly all matrix products, which a CPU with bfloat16 does three times as fast in it.
    mixed = cuda or (is_segui(network.trunk.arch) and torch.cpu.get_capabilities().get("avx512_bf16", False))
    scaler = torch.amp.GradScaler(process.device.type, enabled=cuda and half == torch.float16)
    parts: list[Any] = [objective, optimiser, schedule, average, scaler, *([plateau] if plateau else [])]
    state: dict[str, Any] = {"step": 0, "loss": 0.0, "history": []}
    if run.checkpoint and run.checkpoint.exists():
        saved = torch.load(run.checkpoint, process.device, weights_only=True)
        state = saved["state"]
        for part, values in zip(parts, saved["parts"], strict=True):
            part.load_state_dict(values)
    spread = nn.parallel.DistributedDataParallel(objective) if process.count > 1 else objective
    threads = max(1, usable_cores() // process.count) if cuda else max(1, usable_cores() // 8)
    saved_at = time.monotonic()
    objective.train()
    for layer in objective.modules() if run.keep_statistics else ():
        layer.training = not isinstance(layer, nn.BatchNorm2d)
    for rows, frames in batches.between(state["step"], steps, threads=threads):
        if plateau and plateau.ended:
            break
        torch.manual_seed(hash((settings.seed, state["step"], process.rank)))
        with torch.autocast(process.device.type, half, enabled=mixed):
            loss = spread(rows, frames)
        if not math.isfinite(value := loss.item()):
            raise VillusError(
                f"Training diverged at step {state['step'] + 1}: the loss is {value}. "
                "Lower --learning-rate, or use the default schedule."
            )
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        if not paper:
            scaler.unscale_(optimiser)
            nn.utils.clip_grad_norm_(objective.parameters(), 5.0, foreach=True)
        scaler.step(optimiser)
        scaler.update()
        schedule.step()
        average.update_parameters(network)
        state["step"] += 1
        state["loss"] += value / batches.per_epoch
        epoch, within = divmod(state["step"], batches.per_epoch)
        seen = {}
        if plateau and not within and (epoch % plateau.every == 0 or epoch == settings.epochs):
            with torch.autocast(process.device.type, half, enabled=mixed):
                seen = plateau.look(average.module)
        if process.leads:
            if not within:
                due = (settings.epochs - epoch) % -(-settings.epochs // _MOST_CHECKS) == 0
                figures = _check(average.module, run.val) if run.val and due else seen
                state["history"].append({"epoch": epoch, "loss": round(state["loss"], 4), **figures})
                state["loss"] = 0.0
            if run.checkpoint and time.monotonic() - saved_at > (_SAVE_EVERY_S if within else 2):
                saved = {"state": state, "parts": [part.state_dict() for part in parts]}
                save_checkpoint(saved, run.checkpoint)
                saved_at = time.monotonic()
            run.progress("Training", state["step"], steps)
    network.load_state_dict(plateau.best if plateau else average.module.state_dict())
    network.eval()
    return state["history"]


def _optimiser(objective: Objective, settings: Settings) -> torch.optim.Optimizer:
    if settings.schedule == "paper":
        # The paper names no momentum or weight decay, and Caffe's default is none.
        return torch.optim.SGD(objective.parameters(), settings.learning_rate or 0.1)
    trunk, rate = objective.network.trunk, settings.learning_rate or 1e-3
    wide = trunk.wide_kernels() if is_segui(trunk.arch) else []
    usual = [p for p in objective.parameters() if not any(p is one for one in wide)]
    groups = [
        {
            "params": [p for p in usual if (p.ndim > 1) == kernels],
            "weight_decay": 0.05 * kernels,
        }
        for kernels in (True, False)
    ]
    if wide:
        groups.append({"params": wide, "weight_decay": 0.05, "lr": WIDE_SCALE * rate})
    return torch.optim.AdamW(groups, rate, fused=True)


def _pace(done: float, steps: int, paper: bool) -> float:
    """The share of the full learning rate."""
    if paper:
        return 0.1 ** int(4 * done)
    return min(1.0, (done + 1 / steps) / 0.04) * (1 + math.cos(math.pi * done)) / 2


def embed(network: Any, table: LabelTable) -> Floats:
    """The network's features for each row, unaugmented."""
    network.eval()
    device = next(network.parameters()).device
    with torch.inference_mode():
        batches = plain_views(table, network.trunk.side)
        return np.concatenate(
            [network(torch.from_numpy(views).to(device))[0].cpu().numpy() for views in batches]
        )


def _check(network: Any, val: LabelTable) -> dict[str, float]:
    features, figures = embed(network, val), {}
    for task, labels in val.tasks.items():
        if labels.known.any():
            probabilities = network.head(task, labels.multi_label).probabilities(features)
            found = measure(labels, probabilities, np.zeros(len(val)))
            if found.main:
                figures[f"{task} {found.main_name}"] = found.main.value
    return figures
