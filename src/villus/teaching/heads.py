"""Fit one task's head: corrections to the classes that the untaught model has, and any new classes."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from villus.measures.episodes import least_listed
from villus.models import Floats, Head, LookHead, Model, Task, activate, after_look, log_odds, looked_for
from villus.teaching.calibration import unproven_classes
from villus.teaching.corrections import correct_exclusive, correct_finding
from villus.teaching.examples import Examples
from villus.teaching.memory import Memory
from villus.teaching.new_classes import fit_boxed_class, fit_new_class
from villus.teaching.spots import seek

_NOMINATED = 1.0  # In log-odds: so far under its threshold, a frame still gets a second look in most exams.
_ABSENT = -30


@dataclass(frozen=True)
class TaughtHead:
    """All that a model holds of one task."""

    task: Task
    head: Head
    look: LookHead | None = None
    accuracy: dict[str, Any] | None = None


@dataclass(frozen=True)
class HeadFitter:
    """What stays the same in every fit of one task."""

    base: Model
    """The untaught model."""
    memory: Memory
    name: str

    def fit(self, examples: Examples, background: Examples | None) -> TaughtHead:
        """`examples` have the untaught task's classes among theirs. `background` are unlabelled frames beside them."""
        labels, old = examples.labels, self.untaught(examples)
        before = self.base.tasks.get(self.name)
        unproven = tuple(
            name
            for name in unproven_classes(labels, examples.groups)
            if not before or name in before.unproven or name not in before.classes
        )
        task = old.task.model_copy(update={"unproven": unproven})
        if labels.multi_label:
            return self._fit_each(replace(old, task=task), examples, background)
        said = self._chances(old, self.memory.features) if before else None
        return TaughtHead(task, correct_exclusive(old.head, examples, self.memory.features, said))

    def untaught(self, examples: Examples) -> TaughtHead:
        """The untaught head over the examples' classes, with zeros for those that it lacks."""
        classes, multi_label = examples.labels.classes, examples.labels.multi_label
        weight = np.zeros((len(classes), self.base.record.features), np.float32)
        head = Head(weight, np.zeros(len(classes), np.float32), multi_label)
        task = self.base.tasks.get(self.name)
        if not task:
            thresholds = (0.5,) * len(classes) if multi_label else None
            return TaughtHead(Task(classes=classes, multi_label=multi_label, thresholds=thresholds), head)
        places, old = [classes.index(name) for name in task.classes], self.base.heads[self.name]
        head.weight[places], head.bias[places] = old.weight, old.bias

        def widened(values: tuple[float, ...] | None, new: float) -> tuple[float, ...] | None:
            known = dict(zip(task.classes, values or (), strict=False))
            return values and tuple(known.get(name, new) for name in classes)

        wider = {
            "classes": classes,
            "thresholds": widened(task.thresholds, 0.5),
            "shifts": widened(task.shifts, 0),
            "decoder_shifts": widened(task.decoder_shifts, 0),
        }
        return TaughtHead(task.model_copy(update=wider), head)

    def old_chances(self, examples: Examples) -> Floats:
        """What the untaught model finally says of these frames, with nothing for the classes that it lacks."""
        old = self.untaught(examples)
        return self.chances(old, examples, self._chances(old, examples.features))

    def chances(self, taught: TaughtHead, examples: Examples, first: Floats | None = None) -> Floats:
        """What the user finally sees: after the second look, for frames that had one.

        A class of a multi-label task is listed from a half.
        """
        first = taught.head.probabilities(examples.features) if first is None else first
        task, second = taught.task, self.base.record.second_look
        if not task.multi_label:
            return first
        margins = log_odds(first) - log_odds(np.array(task.thresholds or 0.5, np.float32))
        if second and examples.looked.any():
            record = self.base.record.model_copy(update={"tasks": {self.name: task}})
            model = replace(
                self.base, record=record, look_heads={self.name: taught.look} if taught.look else {}
            )
            frames = list(compress(examples.close_ups, examples.looked))
            looks = replace(
                examples.looks, spots={key: seek(spot, frames) for key, spot in model.spots.items()}
            )
            looks = model.with_teaching(looks, examples.features[examples.looked])
            final = log_odds(after_look(self.name, task, second, first[examples.looked], looks))
            final -= log_odds(least_listed(self.name, task, second))
            judged = looked_for(self.name, task, second)
            margins[np.ix_(examples.looked, judged)] = final[:, judged]
        return activate(margins, True)

    def _is_old(self, task: Task) -> np.ndarray:
        before = self.base.tasks.get(self.name)
        return np.isin(task.classes, before.classes if before else ())

    def _chances(self, old: TaughtHead, features: Floats) -> Floats:
        return activate(
            np.where(self._is_old(old.task), old.head.logits(features), _ABSENT), old.task.multi_label
        )

    def _fit_each(self, old: TaughtHead, examples: Examples, background: Examples | None) -> TaughtHead:
        """Each class on its own, so that one without labels stays exactly as it was."""
        task, second, own = old.task, self.base.record.second_look, self.base.record.features
        values, evidence = examples.labels.values, examples.evidence()
        weight, bias = old.head.weight.copy(), old.head.bias.copy()
        look_weight = np.zeros((len(bias), examples.described()[1].shape[1]), np.float32)
        look_bias, taught_looks, spots = np.zeros_like(bias), [], {}
        bars = log_odds(np.array(task.thresholds or 0.5, np.float32))
        # A lesion must pass both networks to be listed, and a false alarm need fail only the last.
        margins = log_odds(self.old_chances(examples))
        nominated = old.head.logits(examples.features) - bars + _NOMINATED
        margins = np.where(values == 1, np.minimum(margins, nominated), margins)
        remembered = old.head.logits(self.memory.features) - bars
        for place, (label, is_old) in enumerate(zip(task.classes, self._is_old(task), strict=True)):
            if is_old and evidence[:, place].any():
                known = evidence[:, place] > 0
                change = correct_finding(
                    examples.features[known],
                    values[known, place] == 1,
                    margins[known, place],
                    evidence[known, place],
                    remembered=self.memory.features,
                    made_up=not self.memory.shows,
                    shows=self.memory.showing(self.name, label, remembered[:, place]),
                    background=background.features if background else None,
                )
                weight[place] += change.weight[0]
                bias[place] += change.bias[0]
                if second and looked_for(self.name, task, second)[place]:
                    # The mean of the two networks would leave only the first pass's share of the correction.
                    look_weight[place, :own] = second.weight * change.weight[0]
                    look_bias[place] = second.weight * change.bias[0]
            elif not is_old:
                spot = fit_boxed_class(examples, place, background)
                first, final = fit_new_class(examples, place, background, self.memory, pooled=not spot)
                weight[place], bias[place] = first.weight[0], first.bias[0]
                if spot:
                    spots[label], look_bias[place] = spot
                elif final:
                    look_weight[place], look_bias[place] = final.weight[0], final.bias[0]
                if spot or final:  # The look has the last word, so the first pass's is taken out again.
                    look_weight[place, :own] -= first.weight[0]
                    look_bias[place] -= first.bias[0]
                    taught_looks.append(label)
        is_wide = len(taught_looks) > len(spots)
        look = LookHead(look_weight if is_wide else look_weight[:, :own], look_bias, True, spots)
        task = task.model_copy(update={"taught_looks": tuple(taught_looks)})
        return TaughtHead(task, Head(weight, bias, True), look if look_weight.any() or spots else None)
