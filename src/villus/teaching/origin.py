"""What a taught model keeps so that it can be taught afresh: the untaught model, and the examples of each task."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from villus import __version__
from villus.labels import Labels, patient_key
from villus.models import Familiarity, Head, Looks, Model, ModelRecord, load_model, save_model
from villus.models.model import check_file
from villus.models.record import MEMORY_FILE, WEIGHTS_FILE
from villus.records import Record
from villus.studies import Study
from villus.studies.model_store import find_model
from villus.teaching.examples import Examples
from villus.teaching.heads import TaughtHead
from villus.teaching.spots import CloseUp

ORIGIN_FILE = "taught.safetensors"


class _Listed(Record):
    classes: tuple[str, ...]
    multi_label: bool
    exams: list[tuple[str, str]]
    """The group and the source of each."""


class _Contents(Record):
    untaught: ModelRecord
    hash: str
    examples: dict[str, _Listed]


@dataclass(frozen=True)
class Origin:
    """All from which a model's taught heads follow."""

    untaught: Model
    """Its heads and record are those from before any teaching. Its files are those of the taught model."""
    examples: dict[str, Examples]

    @classmethod
    def of(cls, model: Model) -> "Origin":
        """A model that was never taught is its own."""
        if ORIGIN_FILE not in model.record.hashes:
            return cls(model, {})
        arrays: dict[str, Any] = load(check_file(model.folder, model.record, ORIGIN_FILE).read_bytes())
        contents = _Contents.model_validate_json(arrays["record"].tobytes())

        def under(prefix: str) -> dict[str, Any]:
            return {name.removeprefix(prefix): one for name, one in arrays.items() if name.startswith(prefix)}

        untaught = replace(
            model,
            record=contents.untaught.model_copy(update={"hashes": model.record.hashes}),
            hash=contents.hash,
            heads={
                name: Head(**under(f"head:{name}:"), multi_label=task.multi_label)
                for name, task in contents.untaught.tasks.items()
            },
            familiarity=Familiarity(**under("familiar:")),
            look_heads={},
        )
        examples = {}
        for task, listed in contents.examples.items():
            own = under(f"examples:{task}:")
            groups, sources = np.array(listed.exams, object).reshape(-1, 2)[own["exam"]].T
            close_ups: list[CloseUp | None] = [None] * len(groups)
            for name, inside in under(f"boxed:{task}:").items():
                row, label = name.split(":")
                earlier = close_ups[int(row)] or CloseUp(None)
                close_ups[int(row)] = CloseUp(None, earlier.boxed | {label: inside})
            examples[task] = Examples(
                own["features"].astype(np.float32),
                Labels(listed.classes, listed.multi_label, own["labels"]),
                groups,
                sources,
                own["looked"],
                Looks(**under(f"looks:{task}:")),
                close_ups,
            )
        return cls(untaught, examples)

    def to_bytes(self) -> bytes:
        """The contents of `ORIGIN_FILE`."""
        model, listed = self.untaught, {}
        assert model.familiarity
        arrays = {f"familiar:{name}": array for name, array in asdict(model.familiarity).items()}
        for task, head in model.heads.items():
            arrays |= {f"head:{task}:weight": head.weight, f"head:{task}:bias": head.bias}
        for task, one in self.examples.items():
            exams = list(zip(one.groups, one.sources, strict=True))
            places = {exam: place for place, exam in enumerate(dict.fromkeys(exams))}
            listed[task] = _Listed(
                classes=one.labels.classes, multi_label=one.labels.multi_label, exams=[*places]
            )
            arrays |= {
                f"examples:{task}:features": one.features.astype(np.float16),
                f"examples:{task}:labels": one.labels.values,
                f"examples:{task}:exam": np.array([places[exam] for exam in exams], np.int32),
                f"examples:{task}:looked": one.looked,
                f"looks:{task}:logits": one.looks.logits,
                f"looks:{task}:boxes": one.looks.boxes,
            }
            for row, close_up in enumerate(one.close_ups):
                if close_up:
                    arrays |= {
                        f"boxed:{task}:{row}:{label}": inside for label, inside in close_up.boxed.items()
                    }
            if one.looks.features is not None:
                arrays[f"looks:{task}:features"] = one.looks.features
        contents = _Contents(untaught=model.record, hash=model.hash, examples=listed)
        arrays["record"] = np.frombuffer(contents.model_dump_json().encode(), np.uint8)
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    def from_elsewhere(self, task: str, sources: Collection[str]) -> Examples | None:
        """The task's examples that came from other sources than these."""
        if not (kept := self.examples.get(task)):
            return None
        return kept.take(np.array([source not in sources for source in kept.sources], bool)) or None


def heads_of(model: Model) -> dict[str, TaughtHead]:
    """Each task as the model has it."""
    return {
        name: TaughtHead(task, model.heads[name], model.look_heads.get(name), model.record.accuracy.get(name))
        for name, task in model.tasks.items()
    }


def taught_tasks(model: Model) -> list[str]:
    """The tasks that differ from the untaught model's."""
    return list(model.record.made_by.get("taught", ()))


def before_earlier_teaching(model: Model, studies: Sequence[Study]) -> Model:
    """A model of format 1 or 2 did not keep its origin, but names the one that it started from.

    That one takes its place if the studies have a copy, and hold all the labels that came between.
    """
    names = {patient_key(study.name) for study in studies}
    while studies and taught_tasks(model) and ORIGIN_FILE not in model.record.hashes:
        if not (folder := find_model(studies[0].folder, model.record.made_by["started_from"])):
            break
        parent = load_model(folder)
        added = set(map(patient_key, model.record.patients)) - set(map(patient_key, parent.record.patients))
        if not added <= names:
            break
        model = parent
    return model


def save_taught(
    out: Path,
    origin: Origin,
    heads: Mapping[str, TaughtHead],
    taught: Collection[str],
    familiarity: Familiarity | None,
    **fields: Any,
) -> Model:
    """Write a model with these heads, of which those in `taught` follow from `origin`. `fields` go in its record."""
    base = origin.untaught
    groups = {group for task in taught if task in origin.examples for group in origin.examples[task].groups}
    record = base.record.model_copy(
        update={
            "name": out.resolve().name,
            "tasks": {name: one.task for name, one in heads.items()},
            "patients": tuple(sorted({*base.record.patients, *groups})),
            "tuned_on": tuple(sorted({*base.record.tuned_on} - groups)),
            "accuracy": {name: one.accuracy for name, one in heads.items() if one.accuracy},
            "made_by": {"villus": __version__, "started_from": base.hash, "taught": list(taught)},
            **fields,
        }
    )
    kept = [name for name in base.record.hashes if name.startswith("trunk.") or name == MEMORY_FILE]
    if (base.folder / WEIGHTS_FILE).is_file():
        kept.append(WEIGHTS_FILE)
    files = {name: check_file(base.folder, base.record, name) for name in kept} | base.second_look_files()
    return save_model(
        out,
        record,
        {name: one.head for name, one in heads.items()},
        {**files, ORIGIN_FILE: origin.to_bytes()},
        familiarity,
        {name: one.look for name, one in heads.items() if one.look},
    )
