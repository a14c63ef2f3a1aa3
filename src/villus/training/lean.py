"""`villus-lean`: MobileNetV4-Conv-Small cut down to what a capsule frame needs, at little over half its cost.

A third of that network's time goes on its first three layers, and one layer of 4 px patches does as well here.
Five of its twelve blocks go too. What remains ends in a map of twice the resolution, for small lesions.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from villus.models import Preprocessing
from villus.training.pooled import CHANNELS, PooledTrunk, layer

LEAN = "villus-lean"
DONOR = "mobilenetv4_conv_small.e2400_r224_in1k"
_FINE_BLOCKS, _COARSE_BLOCKS = (0, 1, 4, 5), (0, 1, 2)
STEM_STEPS = 250


class LeanTrunk(PooledTrunk):
    arch = LEAN

    def __init__(self, donor: Any, side: int) -> None:
        super().__init__()
        self.side = side
        self.preprocessing = Preprocessing(side=side, mean=114 / 255, std=58 / 255)
        self.first_layers = {"rgb": "stem.0.0.weight"}
        self.stem = nn.Sequential(layer(3, 32, patch=4), layer(32, 32))
        self.fine = nn.Sequential(donor.blocks[1], *(donor.blocks[2][place] for place in _FINE_BLOCKS))
        coarse = nn.Sequential(*(donor.blocks[3][place] for place in _COARSE_BLOCKS))
        for part in coarse[1:].modules():
            if isinstance(part, nn.Conv2d) and part.kernel_size == (5, 5):  # Larger than the map itself.
                part.weight = nn.Parameter(part.weight.data[..., 1:4, 1:4].clone())
                part.kernel_size, part.padding = (3, 3), (1, 1)
        self.coarse = nn.Sequential(*coarse, layer(128, 384), layer(384, CHANNELS, relu=False))
        self.detail = layer(96, CHANNELS, relu=False)
        # In a tuple, so that it is no part of the network and is not saved.
        self._replaced = (nn.Sequential(donor.conv_stem, donor.bn1, donor.blocks[0]).eval(),)

    def spatial_map(self, normalised: Tensor) -> Tensor:
        fine = self.fine(self.stem(normalised))
        spatial = (self.detail(fine) + functional.interpolate(self.coarse(fine), fine.shape[2:])).relu()
        return functional.dropout2d(spatial, 0.15, self.training)

    def imitate_donor(self, batches: Iterable[Tensor]) -> None:
        """Fit the new first layers to the donor's, which its other layers expect. Takes `STEM_STEPS` batches."""
        optimiser = torch.optim.Adam(self.stem.parameters(), 0.03)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEM_STEPS)
        for pixels in map(self.normalised, batches):
            with torch.no_grad():
                wanted = self._replaced[0](pixels)[..., : self.side // 4, : self.side // 4]
            optimiser.zero_grad()
            functional.mse_loss(self.stem(pixels), wanted).backward()
            optimiser.step()
            schedule.step()
