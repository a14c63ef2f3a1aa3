"""Export a trunk to ONNX, and check it against PyTorch."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from villus.errors import ModelError
from villus.imaging import Pixels
from villus.models.engine import OnnxTrunk
from villus.training.networks import Network


class _FromBytes(nn.Module):
    """Takes frames as they are decoded, so that conversion and normalising happen inside the graph."""

    def __init__(self, trunk: nn.Module) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.trunk(pixels.float().permute(0, 3, 1, 2))


def export_trunk(network: Network, views: Pixels, path: Path) -> float:
    """Write the trunk in fp32, and return its largest error on `views`, relative to the largest feature."""
    example = torch.from_numpy(np.concatenate([views[:8], views[:1]]))
    try:
        with quiet():
            program = torch.onnx.export(
                _FromBytes(network.trunk.for_export()).eval(),
                (example,),
                input_names=["pixels"],
                output_names=["features", "map"],
                dynamic_shapes=({0: torch.export.Dim("frames", min=1)},),
                external_data=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ModelError(
            f"'{network.trunk.arch}' cannot be exported to ONNX. Choose another --arch."
        ) from error
    assert program is not None
    graph = program.model_proto
    for part in (
        graph.graph,
        *graph.graph.node,
        *graph.graph.value_info,
        *graph.graph.input,
        *graph.graph.output,
    ):
        del part.metadata_props[:]  # Stack traces, which hold local paths.
        part.doc_string = ""
    onnx.save(graph, path)
    with torch.inference_mode():
        wanted = network(torch.from_numpy(views[:16]))[0].numpy()
    error_share = float(
        np.abs(OnnxTrunk(path).embed(views[:16]) - wanted).max() / (np.abs(wanted).max() + 1e-9)
    )
    if not error_share < 2e-3:
        raise ModelError(
            f"The exported '{network.trunk.arch}' differs from PyTorch by {error_share:.2%}. Choose another --arch."
        )
    return error_share


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """The exporter and the quantiser chatter on every channel."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(before)
