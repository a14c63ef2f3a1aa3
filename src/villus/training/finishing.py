"""From a fitted network to a model folder: export, quantise, calibrate, measure, save."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from safetensors.torch import save

from villus.evaluation.metrics import measure
from villus.imaging import Pixels
from villus.labels import LabelTable
from villus.models import Floats, Head, Model, ModelRecord, Task, save_model
from villus.models.engine import OnnxTrunk
from villus.models.record import MEMORY_FILE, TRUNK_FILE, WEIGHTS_FILE
from villus.teaching.calibration import calibrate
from villus.teaching.memory import remember
from villus.training.batches import chances, plain_views
from villus.training.export import export_trunk
from villus.training.familiarity import learn_familiarity
from villus.training.fitting import History
from villus.training.networks import Network
from villus.training.quantising import quantise_trunk

_SAMPLE = 4000
_MOST_VAL = 50_000
_INT8_DRIFT = 0.03  # The mean change of a frame's largest probability that int8 may cause.


@dataclass(frozen=True)
class Fitted:
    network: Network
    train: LabelTable
    val: LabelTable
    history: History
    record: dict[str, Any]
    """The fields of the model's record that training settled."""
    inherited: dict[str, Task]
    """The tasks of the model continued from."""
    second_look_files: dict[str, Path]


def thin(table: LabelTable, most: int) -> LabelTable:
    """At most `most` rows, in which rare classes survive."""
    if len(table) <= most:
        return table
    return table.take(np.sort(np.random.default_rng(0).choice(len(table), most, False, chances(table))))


def finish(fitted: Fitted, precision: str, work: Path, out: Path) -> Model:
    network = fitted.network.cpu().eval()
    trunk, sample, val = network.trunk, thin(fitted.train, _SAMPLE), thin(fitted.val, _MOST_VAL)
    sample = sample.take(np.random.default_rng(0).permutation(len(sample)))
    views = np.concatenate(list(plain_views(sample, trunk.side)))
    exact, small = work / "fp32.onnx", work / "int8.onnx"
    checks = {"export_error": export_trunk(network, views, exact)}
    heads = {task: network.head(task, labels.multi_label) for task, labels in sample.tasks.items()}
    chosen, features = exact, _embed(OnnxTrunk(exact), views)
    if precision == "int8" or (precision == "auto" and trunk.pooling == "mean_max" and len(views) >= 200):
        quantise_trunk(exact, views[:512], small)
        rounded = _embed(OnnxTrunk(small), views)
        moved = {task: _follow(head, features, rounded) for task, head in heads.items()}
        drifts = (np.abs(heads[t].probabilities(features) - moved[t].probabilities(rounded)) for t in heads)
        checks["int8_drift"] = max(float(drift.max(axis=1).mean()) for drift in drifts)
        if precision == "int8" or checks["int8_drift"] <= _INT8_DRIFT:
            chosen, features, heads = small, rounded, moved

    engine = OnnxTrunk(chosen)
    unseen = np.vstack([features[:0], *(_embed(engine, batch) for batch in plain_views(val, trunk.side))])
    tasks, accuracy = {}, {}
    for task, labels in val.tasks.items():
        heads[task], tasks[task] = calibrate(heads[task], heads[task].logits(unseen), labels, val.groups)
        old = fitted.inherited.get(task)
        if old and not fitted.train.tasks[task].known.any() and not tasks[task].calibrated:
            # The head has only imitated the old one, so the old thresholds are the best to be had.
            tasks[task] = tasks[task].model_copy(update={"thresholds": old.thresholds})
        if labels.known.any():
            probabilities = heads[task].probabilities(unseen)
            accuracy[task] = measure(
                labels, probabilities, val.groups, thresholds=tasks[task].thresholds
            ).model_dump()
    familiarity = learn_familiarity(sample, views, features, unseen, lambda made: _embed(engine, made))

    (work / WEIGHTS_FILE).write_bytes(
        save({name: value.contiguous() for name, value in network.state_dict().items()})
    )
    _draw_curves(fitted.history, work / "curves.png")
    record = ModelRecord(
        **fitted.record | {"made_by": fitted.record["made_by"] | checks | {"history": fitted.history}},
        architecture=trunk.arch,
        preprocessing=trunk.preprocessing,
        features=trunk.features,
        pooling=trunk.pooling,
        first_layers={stream: f"trunk.{name}" for stream, name in trunk.first_layers.items()},
        precision="int8" if chosen == small else "fp32",
        tasks=tasks,
        accuracy=accuracy,
    )
    files = {TRUNK_FILE: chosen, WEIGHTS_FILE: work / WEIGHTS_FILE, "curves.png": work / "curves.png"}
    memory = {MEMORY_FILE: remember(sample, features)}
    return save_model(out, record, heads, {**files, **memory, **fitted.second_look_files}, familiarity)


def _embed(engine: OnnxTrunk, views: Pixels) -> Floats:
    return np.concatenate([engine.embed(views[start : start + 8]) for start in range(0, len(views), 8)])


def _follow(head: Head, exact: Floats, rounded: Floats) -> Head:
    """The head that gives, from int8 features, most nearly what `head` gives from exact ones."""
    gap = head.logits(exact) - head.logits(rounded)
    centred = rounded - rounded.mean(axis=0)
    gram = centred.T.astype(np.float64) @ centred
    ridge = (np.trace(gram) + 1e-6) * 0.2 / len(rounded) * np.eye(len(gram))
    change = np.linalg.solve(gram + ridge, centred.T @ gap).T.astype(np.float32)
    return Head(
        head.weight + change, head.bias + gap.mean(axis=0) - change @ rounded.mean(axis=0), head.multi_label
    )


def _draw_curves(history: History, path: Path) -> None:
    plot = Figure(figsize=(9, 3), layout="constrained")
    loss, accuracy = plot.subplots(1, 2)
    for name in dict.fromkeys(name for epoch in history for name in epoch if name != "epoch"):
        points = np.array([(epoch["epoch"], epoch[name]) for epoch in history if name in epoch])
        (loss if name == "loss" else accuracy).plot(*points.T, marker=".", label=name)
    loss.set(xlabel="Epoch", title="Training loss")
    accuracy.set(xlabel="Epoch", title="On unseen patients")
    if accuracy.lines:
        accuracy.legend(frameon=False)
    plot.savefig(path, dpi=80)
