"""Quantise an exported trunk to int8 without changing its answers.

Plain int8 gives a whole tensor one step size, and a few loud channels then drown the faint ones in which
small lesions show. So channels are first evened out, which leaves the function exactly as it is.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from villus.imaging import Pixels
from villus.models import Floats
from villus.models.engine import OnnxTrunk
from villus.training.export import quiet

_STEPS = 64  # Each way from zero. Eight-bit weights saturate on x86 processors without VNNI.
_BATCH = 8
_FAINTEST = 0.02  # No channel is raised by more than it takes to lift this share of the loudest to the top.


def quantise_trunk(source: Path, views: Pixels, path: Path) -> None:
    """Write an int8 copy, with ranges measured on `views`."""
    from onnxruntime import quantization  # After the engine, which switches the runtime's telemetry off.

    model = onnx.load(source)
    nodes = list(model.graph.node)
    weights = {one.name: numpy_helper.to_array(one).copy() for one in model.graph.initializer}
    convolutions = [node for node in nodes if _is_plain_convolution(node, nodes, weights)]
    peaks, means = _listen(model, views, path)
    for tensors in _scaled_together(model, convolutions):
        _even_out(tensors, convolutions, weights, peaks, means)
    for node in convolutions:
        _round(node, weights, means[node.input[0]])
    for one in model.graph.initializer:
        one.CopyFrom(numpy_helper.from_array(weights[one.name], one.name))
    onnx.save(model, path)

    class Frames(quantization.CalibrationDataReader):
        feeds = iter(
            {"pixels": views[start : start + 2 * _BATCH]} for start in range(0, len(views), 2 * _BATCH)
        )

        def get_next(self) -> dict[str, Pixels] | None:
            return next(self.feeds, None)

    first = next((place for place, node in enumerate(nodes) if node.op_type == "Conv"), 0)
    entry = nodes[first].input[0]
    levels = _levels_as_steps(nodes, weights, entry)
    with quiet():
        quantization.quantize_static(
            path,
            path,
            Frames(),
            op_types_to_quantize=["Conv", "Add", "Relu", "Clip", "MaxPool", "MatMul", "Gemm"],
            nodes_to_exclude=[node.name for node in nodes[:first]],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={
                "CalibMovingAverage": True,  # Ignores the rare outlier that would coarsen every step.
                "TensorQuantOverrides": {entry: [levels]} if levels else {},
            },
        )
    if levels:
        _feed_bytes(path, entry)


def _levels_as_steps(nodes: list[Any], weights: dict[str, Floats], entry: str) -> dict[str, Any] | None:
    """The int8 form of `entry` in which a step is one grey level, if it is just the normalised pixels."""
    if [node.op_type for node in nodes[:5]] != ["Cast", "Transpose", "Sub", "Mul", "Conv"]:
        return None
    mean, scale = (weights.get(node.input[1], np.empty(0)) for node in nodes[2:4])
    if (mean.size, scale.size, sum(entry in node.input for node in nodes)) != (1, 1, 1):
        return None
    return {"scale": np.array(scale.item(), np.float32), "zero_point": np.array(round(mean.item()), np.uint8)}


def _feed_bytes(path: Path, entry: str) -> None:
    """The pixels are that form already, so four passes over them in floating point can go."""
    model = onnx.load(path)
    made_by = {node.output[0]: node for node in model.graph.node}
    rounding = next(one for one in model.graph.node if one.op_type == "QuantizeLinear" and entry in one.input)
    product = made_by[entry]
    difference = made_by[product.input[0]]
    transpose = made_by[difference.input[0]]
    cast = made_by[transpose.input[0]]
    transpose.input[0], transpose.output[0] = cast.input[0], rounding.output[0]
    for node in (cast, difference, product, rounding):
        model.graph.node.remove(node)
    onnx.save(model, path)


def _is_plain_convolution(node: Any, nodes: list[Any], weights: dict[str, Floats]) -> bool:
    """Dense or depthwise, with a kernel and a bias of its own."""
    if node.op_type != "Conv" or len(node.input) != 3 or not all(name in weights for name in node.input[1:]):
        return False
    shared = any(name in other.input for other in nodes if other is not node for name in node.input[1:])
    return (
        not shared
        and weights[node.input[1]].ndim == 4
        and _groups(node) in (1, len(weights[node.input[1]]) * (weights[node.input[1]].shape[1] == 1))
    )


def _groups(node: Any) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == "group"), 1)


def _listen(model: Any, views: Pixels, scratch: Path) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Each channel's largest size and mean, for every tensor that enters a convolution."""
    names = list({node.input[0] for node in model.graph.node if node.op_type == "Conv"})
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(probe, scratch)
    engine, peaks, means = OnnxTrunk(scratch), defaultdict(list), defaultdict(list)
    for start in range(0, len(views), _BATCH):
        for name, values in zip(names, engine.run(names, views[start : start + _BATCH]), strict=True):
            values = values.reshape(*values.shape[:2], -1)
            peaks[name].append(np.abs(values).max(axis=(0, 2)))
            means[name].append(values.mean(axis=(0, 2)))
    return {name: np.max(peaks[name], axis=0) for name in names}, {
        name: np.mean(means[name], axis=0) for name in names
    }


def _scaled_together(model: Any, convolutions: list[Any]) -> Iterator[set[str]]:
    """Sets of tensors joined by ReLU, sums and max-pooling, which only plain convolutions write and read."""
    joined: dict[str, set[str]] = {}
    fixed = {one.name for one in (*model.graph.input, *model.graph.output, *model.graph.initializer)}
    for node in model.graph.node:
        if node.op_type in ("Relu", "Add", "MaxPool"):
            merged = {other for name in (*node.input, *node.output) for other in joined.get(name, {name})}
            joined |= dict.fromkeys(merged, merged)
        elif node in convolutions:
            joined[node.output[0]] = {node.output[0]}
        else:
            fixed |= {*node.input, *node.output}
    yield from (
        tensors for tensors in {min(one): one for one in joined.values()}.values() if not tensors & fixed
    )


def _even_out(
    tensors: set[str],
    convolutions: list[Any],
    weights: dict[str, Floats],
    peaks: dict[str, Floats],
    means: dict[str, Floats],
) -> None:
    heard = [name for name in tensors if name in peaks]
    loudness = np.max([peaks[name] for name in heard], axis=0)
    gain = 1 / (loudness / (loudness.max() + 1e-12)).clip(_FAINTEST)
    for name in heard:
        means[name] = means[name] * gain
    for node in convolutions:
        if node.output[0] in tensors:
            weights[node.input[1]] *= gain[:, None, None, None]
            weights[node.input[2]] *= gain
        if node.input[0] in tensors:
            weights[node.input[1]] /= gain[:, None, None] if _groups(node) == 1 else gain[:, None, None, None]


def _round(node: Any, weights: dict[str, Floats], input_means: Floats) -> None:
    """Round a kernel so that it keeps its response to flat colour, and let the bias make up the mean error."""
    kernel = weights[node.input[1]]
    step = np.abs(kernel).max(axis=(1, 2, 3))[:, None, None] / _STEPS + 1e-30
    exact = kernel.reshape(*kernel.shape[:2], -1) / step
    rounded = exact.round()
    excess = (rounded - exact).sum(axis=2, keepdims=True).round()
    nearly_other_way = (np.sign(excess) * (exact - rounded)).argsort(axis=2).argsort(axis=2)
    rounded -= np.sign(excess) * (nearly_other_way < np.abs(excess))
    error = ((exact - rounded) * step).sum(axis=2)
    weights[node.input[2]] += error @ input_means if _groups(node) == 1 else error[:, 0] * input_means
    kernel[:] = (rounded * step).reshape(kernel.shape)
