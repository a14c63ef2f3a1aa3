"""Export the frozen half of the second look: DINOv2-S in int8, which describes each 14 px patch of a view."""

from copy import deepcopy
from pathlib import Path

import onnx
import timm
import torch
from torch import Tensor, nn
from views import SIDE

from villus.imaging import Pixels
from villus.training.export import quiet, to_onnx

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
BLOCKS = (4, 8, 12)


class Patches(nn.Module):
    """RGB bytes (views, side, side, 3) to standardised features (views, rows, columns, channels) from three depths."""

    def __init__(
        self, name: str = BACKBONE, blocks: tuple[int, ...] = BLOCKS, drop_path: float = 0.1
    ) -> None:
        super().__init__()
        self.vit = timm.create_model(name, pretrained=True, img_size=SIDE, drop_path_rate=drop_path)
        self.vit.blocks, self.vit.norm, self.blocks = self.vit.blocks[: blocks[-1]], nn.Identity(), blocks
        self.channels = len(blocks) * self.vit.embed_dim
        self.register_buffer(
            "colour", 255 * torch.tensor([self.vit.pretrained_cfg[one] for one in ("mean", "std")])
        )
        self.register_buffer("mean", torch.zeros(self.channels))
        self.register_buffer("spread", torch.ones(self.channels))

    def forward(self, pixels: Tensor) -> Tensor:
        tokens = self.vit.patch_embed(
            ((pixels.float() - self.colour[0]) / self.colour[1]).permute(0, 3, 1, 2)
        )
        tokens, depths = self.vit._pos_embed(tokens), []
        for depth, block in enumerate(self.vit.blocks, 1):
            tokens = block(tokens)
            if depth in self.blocks:
                depths.append(nn.functional.layer_norm(tokens[:, 1:], tokens.shape[2:]))
        features = (torch.cat(depths, dim=2) - self.mean) / self.spread
        return features.unflatten(1, self.vit.patch_embed.grid_size)

    @torch.no_grad()
    def standardise(self, pixels: Tensor) -> "Patches":
        """Give each channel a mean of 0 and a deviation of 1 on these views."""
        features = self.eval()(pixels)
        self.mean += self.spread * features.mean((0, 1, 2))
        self.spread *= features.std((0, 1, 2))
        return self


@torch.no_grad()
def export_patches(network: Patches, views: Pixels, path: Path) -> None:
    """Write the network, with its ranges measured on a few `views`."""
    from onnxruntime import quantization  # After the engine, which switches the runtime's telemetry off.

    network, peaks = deepcopy(network).eval(), {}
    hooks = [
        layer.register_forward_pre_hook(
            lambda layer, given: peaks.update({layer: given[0].abs().amax((0, 1))})
        )
        for layer in network.modules()
        if isinstance(layer, nn.Linear)
    ]
    network(torch.from_numpy(views))
    for hook in hooks:
        hook.remove()
    for block in network.vit.blocks:
        _even_out(block, peaks)
    graph = to_onnx(network, torch.from_numpy(views[:1]), "pixels", ["patches"])
    del graph.graph.value_info[:]  # The quantiser infers the shapes anew.
    onnx.save(graph, path)
    with quiet():
        # Seven-bit weights: eight saturate on x86 processors without VNNI.
        quantization.quantize_dynamic(
            path, path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True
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
