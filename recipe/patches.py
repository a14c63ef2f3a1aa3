"""The second look's backbone: DINOv2-S, which describes each 14 px patch of a view, and its export in int8.

`python recipe/patches.py DATA` writes the untuned one that `villus train` uses.
"""

import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
from torch import Tensor, nn

import villus
from villus.files import replacing
from villus.labels import LabelTable
from villus.training.batches import plain_views
from villus.training.export import quiet, to_onnx
from villus.training.finishing import thin
from villus.training.patches import DINOV2, DINOV2_SIDE, UNTUNED_FILE

BLOCKS = (4, 8, 12)


def sample_views(table: LabelTable) -> Tensor:
    """A few views of all kinds, on which to measure the features' ranges."""
    return torch.from_numpy(np.concatenate(list(plain_views(thin(table, 32), DINOV2_SIDE))))


class Patches(nn.Module):
    """RGB bytes (views, side, side, 3) to features (views, rows, columns, channels) from three depths."""

    def __init__(self, sample: Tensor) -> None:
        """The features are standardised on the `sample` of views."""
        super().__init__()
        self.vit = timm.create_model(DINOV2, pretrained=True, img_size=DINOV2_SIDE)
        self.vit.norm, self.channels = nn.Identity(), len(BLOCKS) * self.vit.embed_dim
        colour = torch.tensor([self.vit.pretrained_cfg[name] for name in ("mean", "std")])
        self.register_buffer("colour", 255 * colour)
        self.register_buffer("mean", torch.zeros(1))
        self.register_buffer("spread", torch.ones(1))
        with torch.no_grad():
            self.spread, self.mean = torch.std_mean(self(sample), (0, 1, 2))

    def forward(self, pixels: Tensor) -> Tensor:
        mean, std = self.colour[0], self.colour[1]
        tokens = self.vit.patch_embed(((pixels.float() - mean) / std).permute(0, 3, 1, 2))
        tokens, depths = self.vit._pos_embed(tokens), []
        for depth, block in enumerate(self.vit.blocks, 1):
            tokens = block(tokens)
            if depth in BLOCKS:
                depths.append(nn.functional.layer_norm(tokens[:, 1:], tokens.shape[2:]))
        features = (torch.cat(depths, dim=2) - self.mean) / self.spread
        return features.unflatten(1, self.vit.patch_embed.grid_size)


@torch.no_grad()
def export_patches(network: Patches, sample: Tensor, path: Path) -> None:
    """Write the network, with its ranges measured on the `sample` of views."""
    from onnxruntime import quantization  # After the engine, which switches the runtime's telemetry off.

    network, peaks = deepcopy(network).eval(), {}
    hooks = [
        layer.register_forward_pre_hook(
            lambda layer, given: peaks.update({layer: given[0].abs().amax((0, 1))})
        )
        for layer in network.modules()
        if isinstance(layer, nn.Linear)
    ]
    network(sample)
    for hook in hooks:
        hook.remove()
    for block in network.vit.blocks:
        _even_out(block, peaks)
    graph = to_onnx(network, sample[:1], "pixels", ["patches"])
    del graph.graph.value_info[:]  # The quantiser infers the shapes anew.
    with replacing(path) as scratch, quiet():
        onnx.save(graph, scratch)
        # Seven-bit weights: eight saturate on x86 processors without VNNI.
        quantization.quantize_dynamic(
            scratch, scratch, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
        )


def _even_out(block: nn.Module, peaks: dict[nn.Module, Tensor]) -> None:
    """Move half of each loud channel's size into the weights (SmoothQuant). The function stays as it is."""
    for norm, layer in ((block.norm1, block.attn.qkv), (block.norm2, block.mlp.fc1)):
        gain = (peaks[layer] / layer.weight.abs().amax(0)).sqrt().clamp(min=1e-3)
        norm.weight /= gain
        norm.bias /= gain
        layer.weight *= gain
    for scale, layer in ((block.ls1, block.attn.proj), (block.ls2, block.mlp.fc2)):
        layer.weight *= scale.gamma[:, None]
        layer.bias *= scale.gamma
    block.ls1 = block.ls2 = nn.Identity()


if __name__ == "__main__":
    views = sample_views(villus.read_labels(Path(sys.argv[1]) / "labels.csv").labelled())
    export_patches(Patches(views), views, UNTUNED_FILE)
