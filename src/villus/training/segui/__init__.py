"""The networks of Seguí et al. (2016), with their inputs and a fast form of their first layer."""

from villus.training.segui.channels import CROP, SIDE, SMOOTHING_PX, Curvature, central_crop
from villus.training.segui.networks import ARCHITECTURES, Trunk, build

__all__ = ["ARCHITECTURES", "CROP", "SIDE", "SMOOTHING_PX", "Curvature", "Trunk", "build", "central_crop"]
