"""Real training frames that a model remembers, by their features, so that teaching can be held to them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from villus.files import StrPath
from villus.labels import LabelTable
from villus.models import Floats, Model, embed_stills, look_at_stills, save_model
from villus.models.model import check_file
from villus.models.record import HEADS_FILE, MEMORY_FILE
from villus.progress import Progress, silent

_REMEMBERED = 3000
_LOOKED_AT = 280
_CLEAN_SHARE = 4  # Frames with no finding count as so many classes: they are nearly all of an exam.
_MADE_UP = 4000
_FEWEST = 30
_LEVELS = 255


@dataclass(frozen=True)
class Memory:
    """A row for each remembered frame. A model of format 1 or 2 has none, and made-up features stand in."""

    features: Floats
    shows: dict[tuple[str, str], NDArray[np.bool_]] = field(default_factory=dict)
    """For each (task, class), the frames that were labelled with it."""
    looked: Floats | None = None
    """The second look's features, for the first rows."""

    @classmethod
    def of(cls, model: Model) -> "Memory":
        """The model must have a `familiarity`."""
        if MEMORY_FILE not in model.record.hashes:
            assert model.familiarity
            return cls(model.familiarity.sample(_MADE_UP, np.random.default_rng(0)))
        arrays = load(check_file(model.folder, model.record, MEMORY_FILE).read_bytes())
        names = (name.split(":", 2) for name in arrays if name.startswith("shows:"))
        shows = {(task, label): arrays[f"shows:{task}:{label}"] for _, task, label in names}
        return cls(
            _unpack(arrays, "features"), shows, _unpack(arrays, "looked") if "looked" in arrays else None
        )

    def showing(self, task: str, label: str, margins: Floats) -> NDArray[np.bool_]:
        """The frames of a class. Where labels are few, the head's `margins` over its threshold say which."""
        shown = self.shows.get((task, label), np.zeros(len(margins), bool))
        if shown.sum() >= _FEWEST:
            return shown
        return np.asarray(shown | (margins >= min(0, np.sort(margins)[-min(_FEWEST, len(margins) // 4 + 1)])))


def remember(
    table: LabelTable,
    features: NDArray[np.floating],
    look: Callable[[NDArray[np.int64]], NDArray[np.floating]] | None = None,
) -> bytes:
    """A model's `MEMORY_FILE`, from training rows and the trunk's features of them.

    `look` gives the second look's features of a few of those rows.
    """
    rows = _spread(table)
    arrays = _pack("features", features[rows])
    if look:
        arrays |= _pack("looked", look(rows[:_LOOKED_AT]))
    for task, labels in table.tasks.items():
        for label, values in zip(labels.classes, labels.values[rows].T, strict=True):
            arrays[f"shows:{task}:{label}"] = np.ascontiguousarray(values == 1)
    return save(arrays)


def with_memory(model: Model, table: LabelTable, out: StrPath, *, progress: Progress = silent) -> Model:
    """Save a copy of the model that remembers frames of the table that it was trained on."""
    table = table.take(_spread(table))

    def look(rows: NDArray[np.int64]) -> NDArray[np.floating]:
        features = look_at_stills(model, table.take(rows).files(), progress=progress).features
        assert features is not None
        return features

    features = embed_stills(model, table.files(), progress=progress)
    memory = remember(table, features, look if model.record.second_look else None)
    files = {name: model.folder / name for name in model.record.hashes if name != HEADS_FILE}
    return save_model(
        out, model.record, model.heads, {**files, MEMORY_FILE: memory}, model.familiarity, model.look_heads
    )


def _spread(table: LabelTable) -> NDArray[np.int64]:
    """Rows that take the classes in turn, and within a class the patients: any first few are a fair sample."""
    rng, queues = np.random.default_rng(0), []
    patient = np.unique(table.groups.astype(str), return_inverse=True)[1]
    for labels in table.tasks.values():
        kinds = [(shown, 1) for shown in labels.values.T == 1]
        for marks, share in [*kinds, (labels.clean, _CLEAN_SHARE)]:
            rows = rng.permutation(np.flatnonzero(marks))
            rows = rows[np.argsort(patient[rows], kind="stable")]
            turn = np.arange(len(rows)) - patient[rows].searchsorted(patient[rows])
            rows = rows[np.lexsort((rng.random(len(rows)), turn))][:_REMEMBERED]
            queues += [rows[start::share].tolist() for start in range(share)]
    in_turn = dict.fromkeys(row for row in chain.from_iterable(zip_longest(*queues)) if row is not None)
    return np.array(list(in_turn)[:_REMEMBERED], np.int64)


def _pack(name: str, values: NDArray[np.floating]) -> dict[str, NDArray[np.generic]]:
    """A byte for each value, and each column's range."""
    values = np.asarray(values, np.float32)
    low, step = values.min(axis=0), np.ptp(values, axis=0).clip(1e-9) / _LEVELS
    return {name: ((values - low) / step).round().astype(np.uint8), f"{name}.range": np.stack([low, step])}


def _unpack(arrays: Mapping[str, NDArray[np.generic]], name: str) -> Floats:
    low, step = arrays[f"{name}.range"].astype(np.float32)
    return np.asarray(low + step * arrays[name].astype(np.float32))
