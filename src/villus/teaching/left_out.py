"""Compare a taught head with the untaught one, on exams that are left out of its fit in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from villus.evaluation.metrics import Estimate, TaskFigures, measure
from villus.labels import UNKNOWN, LabelTable, fold_by_patient
from villus.models import Floats
from villus.studies import Study
from villus.teaching.examples import Examples
from villus.teaching.from_studies import source_of
from villus.teaching.heads import HeadFitter, TaughtHead

_FOLDS = 4
_CHANCE = 0.005  # A fall of the main figure that is not yet called worse.
_LESIONS_KEPT = 0.9


@dataclass(frozen=True)
class LeftOut:
    """The answers on each example from the head that was fitted without its exam."""

    examples: Examples
    folds: NDArray[np.int64]
    heads: list[TaughtHead]
    """For each fold."""
    old: Floats | None
    new: Floats
    figures: TaskFigures | None
    """None if no exam could be tested."""
    compared: tuple[Estimate, Estimate] | None
    """The untaught head's main figure and the taught one's. Of several classes at once, only the old ones count."""

    @classmethod
    def of(cls, fitter: HeadFitter, examples: Examples, background: Examples | None) -> "LeftOut":
        """The examples must come from two exams or more."""
        labels, exams = examples.labels, examples.sources
        table = LabelTable(Path(), exams, exams, exams, {fitter.name: labels})
        folds = fold_by_patient(table, min(_FOLDS, examples.exams))
        heads, new, values = [], np.zeros(labels.values.shape, np.float32), labels.values.copy()
        before = fitter.base.tasks.get(fitter.name)
        is_old = np.isin(labels.classes, before.classes if before else ())
        for fold in range(folds.max() + 1):
            own, others = examples.take(folds == fold), examples.take(folds != fold)
            rest = background and background.take(
                ~np.isin(background.sources.astype(str), own.sources.astype(str))
            )
            heads.append(fitter.fit(others, rest))
            new[folds == fold] = fitter.chances(heads[-1], own)
            if labels.multi_label:  # A new class cannot be tested on the only exams that show it.
                values[np.ix_(folds == fold, ~is_old & ~(others.labels.values == 1).any(axis=0))] = UNKNOWN
        old, compared = fitter.old_chances(examples) if before else None, None
        tested = replace(labels, values=values)
        shared = replace(labels, values=np.where(is_old | (not labels.multi_label), values, UNKNOWN))
        if old is not None and shared.known.any():
            was, now = (measure(shared, chances, exams).main for chances in (old, new))
            compared = (was, now) if was and now else None
        figures = measure(tested, new, exams) if tested.known.any() else None
        return cls(examples, folds, heads, old, new, figures, compared)

    def harm(self) -> str | None:
        """How the taught head is worse than the untaught one, if it is."""
        if self.old is None or not self.figures:
            return None
        if self.compared:
            old, new = (one.value for one in self.compared)
            if new < old - _CHANCE:
                return f"its {self.figures.main_name} on left-out exams falls from {old:.3f} to {new:.3f}"
        labels = self.examples.labels
        for name, values, was, now in zip(
            labels.classes, labels.values.T, self.old.T, self.new.T, strict=True
        ):
            before, after = (int(((values == 1) & (chance >= 0.5)).sum()) for chance in (was, now))
            if labels.multi_label and after < _LESIONS_KEPT * before:
                return f"in left-out exams it lists {after:,} confirmed frames of {name}, where {before:,} were listed"
        return None

    def whole_exams(self, studies: Sequence[Study], taught: TaughtHead) -> Iterator[tuple[Study, Floats]]:
        """Each study with the first pass's probabilities from a head that never saw it."""
        fold_of = dict(zip(self.examples.sources, self.folds.tolist(), strict=True))
        for study in studies:
            head = self.heads[fold_of[source_of(study)]] if source_of(study) in fold_of else taught
            yield study, head.head.probabilities(study.features())

    def logits(self) -> Floats:
        """The first pass's."""
        logits = np.zeros(self.new.shape, np.float32)
        for fold, one in enumerate(self.heads):
            logits[self.folds == fold] = one.head.logits(self.examples.features[self.folds == fold])
        return logits
