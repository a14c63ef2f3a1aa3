"""Networks: our own, any timm backbone or one of Seguí's as the trunk, and a linear head for each task."""

import logging
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from villus.errors import ModelError
from villus.models import Head, Model, Preprocessing
from villus.models.model import check_file
from villus.models.record import WEIGHTS_FILE
from villus.training.lean import DONOR, LEAN, LeanTrunk
from villus.training.pooled import CHANNELS, PooledTrunk, layer
from villus.training.segui import ARCHITECTURES, build

DEFAULT_SIDE = 128


def create_backbone(arch: str, side: int, weights: str, **options: Any) -> Any:
    """A timm model with weights from the `hub`, from a local file, or `random`."""
    named = ":" not in arch
    if named and not timm.is_model(arch := arch.removeprefix("timm/")):
        near = ", ".join(timm.list_models(f"{arch[:8]}*")[:6]) or "mobilenetv4_conv_small, resnet18"
        raise ModelError(
            f"Unknown architecture '{arch}'. "
            f"Give {LEAN}, segui-rgb, -early, -late, -vgg or a timm name: {near}."
        )
    if weights not in ("hub", "random"):
        if not Path(weights).is_file():
            raise ModelError(f"The weights file {weights} does not exist. Give a file, 'hub' or 'random'.")
        options["pretrained_cfg_overlay"] = {"file": weights}
    logging.getLogger("timm").setLevel(logging.ERROR)  # It warns of the classifier that we leave out.
    try:
        known = timm.get_pretrained_cfg(arch) if named else None
        if known and known.fixed_input_size:
            options["img_size"] = side
        return timm.create_model(arch, pretrained=weights != "random", **options)
    except Exception as error:  # timm passes on errors of the hub, of files and of each architecture.
        raise ModelError(
            f"Cannot load '{arch}' ({str(error).strip().splitlines()[0][:200]}). "
            "Check the name; offline, give --weights FILE, or leave out --arch to start from the bundled model."
        ) from error


class TimmTrunk(PooledTrunk):
    """A backbone's last map, narrowed."""

    def __init__(self, arch: str, side: int, weights: str, trained: Preprocessing | None = None) -> None:
        super().__init__()
        self.side = side
        self.backbone = create_backbone(arch, side, weights, features_only=True, out_indices=(-1,))
        config = self.backbone.pretrained_cfg
        self.arch = config.get("architecture", arch) if ":" in arch else arch.removeprefix("timm/")
        # One mean and deviation for all three channels: fine-tuning absorbs the difference, and ONNX Runtime
        # takes half as long to normalise by channel as to run a whole small network.
        mean, std = (trained.mean, trained.std) if trained else (fmean(config["mean"]), fmean(config["std"]))
        self.preprocessing = Preprocessing(side=side, mean=mean, std=std)
        self.channels_last = getattr(self.backbone, "output_fmt", None) == "NHWC"
        channels = self.backbone.feature_info.channels()[-1]
        self.neck = layer(channels, CHANNELS)
        first = next(
            name for name, weight in self.named_parameters() if weight.ndim == 4 and weight.shape[1] == 3
        )
        self.first_layers = {"rgb": first}

    def spatial_map(self, normalised: Tensor) -> Tensor:
        last = self.backbone(normalised)[-1]
        return self.neck(last.permute(0, 3, 1, 2) if self.channels_last else last)


class Network(nn.Module):
    """Takes masked views as bytes, (frames, side, side, 3); gives features, each task's logits and the map."""

    def __init__(self, trunk: Any, sizes: Mapping[str, int]) -> None:
        super().__init__()
        self.trunk = trunk
        self.heads = nn.ModuleDict()
        for task, size in sizes.items():
            head = nn.Linear(trunk.features, size)
            nn.init.normal_(head.weight, std=0.01)
            nn.init.zeros_(head.bias)
            self.heads._modules[task] = head  # Plain assignment refuses tasks named 'type' or 'training'.

    def forward(self, views: Tensor) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        features, spatial = self.trunk(views.permute(0, 3, 1, 2).float())
        return features, {task: head(features) for task, head in self.heads.items()}, spatial

    def head(self, task: str, multi_label: bool) -> Head:
        return as_head(self.heads[task], multi_label)


def as_head(linear: nn.Module, multi_label: bool) -> Head:
    """A copy of a linear layer that needs no PyTorch."""
    weight, bias = (values.detach().cpu().numpy().copy() for values in linear.parameters())
    return Head(weight, bias, multi_label)


def is_segui(arch: str) -> bool:
    return arch in ARCHITECTURES


def build_trunk(arch: str, side: int | None, weights: str, trained: Preprocessing | None = None) -> Any:
    if arch == LEAN:
        return LeanTrunk(create_backbone(DONOR, 0, weights, drop_path_rate=0.1), side or DEFAULT_SIDE)
    if not is_segui(arch):
        return TimmTrunk(arch, side or DEFAULT_SIDE, weights, trained)
    trunk: Any = build(arch)
    if side not in (None, trunk.side):
        raise ModelError(f"Seguí's networks take {trunk.side} px and no other size. Leave out --side.")
    trunk.arch, trunk.preprocessing = arch, Preprocessing(side=trunk.side)
    return trunk


def continue_from(model: Model, side: int | None, classes: Mapping[str, tuple[str, ...]]) -> Network:
    """A network with a model's trunk, and its heads for the classes that both have."""
    record = model.record
    if WEIGHTS_FILE not in record.hashes:
        raise ModelError(f"The model in {model.folder} has no trainable network. Train with --arch instead.")
    trunk = build_trunk(record.architecture, side or model.side, "random", record.preprocessing)
    state = load_file(check_file(model.folder, record, WEIGHTS_FILE))
    trunk.load_state_dict({name[6:]: value for name, value in state.items() if name.startswith("trunk.")})
    network = Network(trunk, {task: len(names) for task, names in classes.items()})
    with torch.no_grad():
        for task in classes.keys() & model.heads.keys():
            weight, bias = network.heads[task].parameters()
            head = model.uncalibrated(task)
            for old, name in enumerate(model.tasks[task].classes):
                if name in classes[task]:
                    weight[classes[task].index(name)] = torch.tensor(head.weight[old])
                    bias[classes[task].index(name)] = float(head.bias[old])
    return network
