"""What is known about each image of an exam before it is divided into organs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from villus.vocabulary import ORGANS

if TYPE_CHECKING:
    from villus.models import Model


@dataclass(frozen=True)
class Evidence:
    scores: NDArray[np.floating]
    """(images, 4) in the order of `ORGANS`. A lost image is a row of NaN; a class the model lacks is 0."""
    features: NDArray[np.floating] | None = None
    """(images, any). Only Coimbra's method reads these, and `track`."""
    unfamiliar: NDArray[np.bool_] | None = None
    """Black, noisy or not endoscopy: such an image has no vote."""
    track: NDArray[np.floating] | None = None
    """(images, 2), the capsule's normalised position; NaN in gaps."""
    cut_short: bool = False
    """The file ends before the recording did."""
    lacking: tuple[str, ...] = ()
    """The organs for which the model has no class. Zeros alone do not show that: it may just never name one."""
    resting: NDArray[np.bool_] | None = None
    """The images in which the pixels show a rest."""
    second_look: str = ""
    """A hash of any other network that had a say in `scores`. A model's measurement holds only for the same."""

    @cached_property
    def voting(self) -> NDArray[np.bool_]:
        """The images that are not lost or unfamiliar, and whose scores are not all equal."""
        decided = np.isfinite(self.scores).all(axis=1) & (self.scores != self.scores[:, :1]).any(axis=1)
        return decided if self.unfamiliar is None else decided & ~self.unfamiliar

    @property
    def unfamiliar_share(self) -> float:
        return 0.0 if self.unfamiliar is None or not len(self.unfamiliar) else float(self.unfamiliar.mean())


def evidence_from(
    model: "Model",
    features: NDArray[np.floating],
    *,
    track: NDArray[np.floating] | None = None,
    scored: Mapping[str, NDArray[np.floating]] | None = None,
    unfamiliar: NDArray[np.bool_] | None = None,
) -> Evidence:
    """What a model with an organ head makes of one exam. Given its answers, the features stay on disk."""
    scored, organ = scored or model.score(features), model.tasks["organ"]
    unfamiliar = model.unfamiliar(features) if unfamiliar is None else unfamiliar
    scores = np.zeros((len(features), len(ORGANS)), np.float32)
    # Calibration lifts the rare organs until all are recalled alike. Over a whole exam, which is mostly small
    # bowel, that lengthens the stomach and calls stool colon, so the lift is taken out again.
    plain = scored["organ"] * np.exp(-np.array(organ.decoder_shifts or 0, np.float32))
    scores[:, [ORGANS.index(name) for name in organ.classes]] = plain / plain.sum(axis=1, keepdims=True)
    scores[np.isnan(scores).any(axis=1)] = np.nan
    lacking = tuple(name for name in ORGANS if name not in organ.classes)
    return Evidence(scores, features, unfamiliar=unfamiliar, track=track, lacking=lacking)
