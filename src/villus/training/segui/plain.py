"""The networks written plainly: the definition that the fast forms are tested and timed against."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from villus.training.segui.networks import Trunk


def plain_features(trunk: Trunk, views: Tensor) -> Tensor:
    """The trunk's features, from its weights and PyTorch's own layers."""
    maps = []
    inputs = trunk.channels(views).split(trunk.stream_inputs, dim=1)
    for stream, x in zip(trunk.streams.values(), inputs, strict=True):
        layers = [layer for layer in stream.children() if isinstance(layer, nn.Conv2d)]
        vgg = len(layers) == 8
        for layer, pool in zip(layers, (1, 2) * 4 if vgg else (4, 2, 2), strict=True):
            x = functional.relu(
                functional.conv2d(x, layer.weight, layer.bias, padding=layer.kernel_size[0] // 2)
            )
            x = functional.max_pool2d(x, pool, ceil_mode=True)
            x = x if vgg else functional.local_response_norm(x, 5, alpha=1, beta=1)
        maps.append(x)
    return functional.relu(trunk.fc2(functional.relu(trunk.fc1(torch.cat(maps, dim=1).flatten(1)))))
