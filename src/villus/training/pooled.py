"""What the trunks that end in a map share."""

import torch
from torch import Tensor, nn

from villus.models import Preprocessing

CHANNELS = 192


def layer(inputs: int, outputs: int, *, patch: int = 1, relu: bool = True) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, patch, patch, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *[nn.ReLU(inplace=True)] * relu)


class PooledTrunk(nn.Module):
    """A map of `CHANNELS`, pooled twice: means describe the scene, maxima a small lesion."""

    features = 2 * CHANNELS
    pooling = "mean_max"
    preprocessing: Preprocessing

    def spatial_map(self, normalised: Tensor) -> Tensor:
        raise NotImplementedError

    def normalised(self, pixels: Tensor) -> Tensor:
        return (pixels - 255 * self.preprocessing.mean) * (1 / (255 * self.preprocessing.std))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        spatial = self.spatial_map(self.normalised(pixels))
        return torch.cat([spatial.mean(dim=(2, 3)), spatial.amax(dim=(2, 3))], dim=1), spatial

    def for_export(self) -> nn.Module:
        return self
