"""Train both networks: a teacher learns from the labels, and they learn from the labels and from it."""

from dataclasses import dataclass
from pathlib import Path

import torch
from learners import Large, Small
from learning import Plan, answers_of, learn
from patches import Patches
from safetensors.torch import load_file, save_file
from torch import nn
from views import Views, load_views

from villus.files import replacing
from villus.labels import LabelTable
from villus.progress import Progress
from villus.training.lean import LEAN
from villus.training.networks import Network, build_trunk
from villus.training.organ_look import fit_organs
from villus.training.settings import Settings
from villus.training.train_model import new_network

TEACHER = "vit_base_patch14_dinov2.lvd142m"
PLANS = {
    "teacher": Plan(draws=80_000, batch=64, rate=1e-3, backbone_rate=4e-5, scenes=0.3),
    "large": Plan(draws=160_000, batch=64, rate=1e-3, backbone_rate=1e-4, scenes=0.3, answers=1, features=2),
    "small": Plan(draws=1_500_000, batch=192, rate=2e-3, answers=1, features=2),
}
_FOR_ORGANS = 30_000


@dataclass(frozen=True)
class Trained:
    """Both networks, on the CPU."""

    large: Large
    small: Small


def trained(table: LabelTable, views: Path, folder: Path, progress: Progress) -> Trained:
    """From these views of the table. Each network is kept in `folder`, where the same call finds it again."""
    if not all((folder / f"{name}.safetensors").exists() for name in ("large", "small")):
        _train(
            table,
            load_views(views, torch.device("cuda" if torch.cuda.is_available() else "cpu")),
            folder,
            progress,
        )
    sizes = {task: len(labels.classes) for task, labels in table.tasks.items()}
    networks = {
        "large": Large(table, Patches()),
        "small": Small(Network(build_trunk(LEAN, None, "random"), sizes)),
    }
    for name, network in networks.items():
        network.eval().load_state_dict(load_file(folder / f"{name}.safetensors"))
    return Trained(**networks)


def _train(table: LabelTable, views: Views, folder: Path, progress: Progress) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.backends.cudnn.benchmark = True
    device, sample = views["pixels"].device, views["pixels"][:64]
    for name, plan in PLANS.items():
        torch.manual_seed(0)
        if name == "small":
            network = Small(new_network(table, LEAN, None, Settings())).to(device)
        else:
            patches = Patches(TEACHER) if name == "teacher" else Patches()
            network = Large(table, patches.to(device).standardise(sample)).to(device)
        if (file := folder / f"{name}.safetensors").exists():
            network.load_state_dict(load_file(file))
        else:
            learn(
                network,
                views,
                plan,
                lambda _, done, steps, name=name: progress(f"Training: {name}", done, steps),
            )
            if name == "large":
                _refit_organs(network, table, views)
            _save(network, file)
        if name == "teacher":
            views |= answers_of(network, views["pixels"])


@torch.no_grad()
def _refit_organs(network: Large, table: LabelTable, views: Views) -> None:
    """As `villus train` fits them, which weighs patients and stool as the decoder needs."""
    parts = views["pixels"][:_FOR_ORGANS].split(64)
    features = torch.cat([network.patches(pixels).mean(dim=(1, 2)) for pixels in parts]).half().cpu().numpy()
    head = fit_organs(table, views["rows"][:_FOR_ORGANS].cpu().numpy(), features)
    network.scenes["organ"].load_state_dict(
        {"weight": torch.tensor(head.weight), "bias": torch.tensor(head.bias)}
    )


def _save(network: nn.Module, file: Path) -> None:
    """Kernels go in half precision, which is still far finer than the int8 that they end in."""
    weights = {name: one.half() if one.ndim > 1 else one for name, one in network.state_dict().items()}
    with replacing(file) as scratch:
        save_file({name: one.contiguous() for name, one in weights.items()}, scratch)
