"""What a reproduction trains, and for how long."""

from dataclasses import dataclass, replace
from typing import Literal

from villus.errors import VillusError
from villus.papers.segui.published import SIZES
from villus.training import Settings
from villus.training.segui import ARCHITECTURES

HAND_CRAFTED = ("GIST", "SIFT", "COLOR", "SIFT+COLOR", "GIST+SIFT+COLOR")
CNN_FEATURES = "CNN features"
RGB = "segui-rgb"
VILLUS = "Villus"
TABLE_5_METHODS = (*HAND_CRAFTED, CNN_FEATURES, RGB, VILLUS)

_BATCH = 24
_LEARNING_RATE = 5e-4


@dataclass(frozen=True)
class Trial:
    """One method, trained once on `size` frames of one split."""

    split: str
    method: str
    size: int
    repeat: int = 0


@dataclass(frozen=True, kw_only=True)
class Plan:
    sizes: tuple[int, ...] = SIZES
    """Training sizes for Table 7. Those that the data do not allow are left out, and all frames is added."""
    epochs: int = 12
    """On all training frames. A set a quarter that size gets twice the epochs."""
    repeats: int = 1
    """How often the smallest training set, where chance matters most, is drawn and trained on."""
    schedule: Literal["cosine", "paper"] = "cosine"
    brief: bool = False
    """Under the split by frame, leave out Table 7."""
    arch: str | None = None
    """Villus's own column, as for `villus train`: a timm name, or None for the bundled model."""
    weights: str = "hub"
    seed: int = 0

    def __post_init__(self) -> None:
        Settings(epochs=self.epochs, schedule=self.schedule, seed=self.seed)  # It checks them.
        if not 1 <= self.repeats <= 100:
            raise VillusError(f"The number of repeats is {self.repeats}. Give 1 to 100.")
        if not self.arch and self.weights != "hub":
            raise VillusError("--weights needs --arch, to say which network the weights are for.")

    def trials(self, split: str, frames: int) -> list[Trial]:
        """Table 5, then Table 7, for a split that has this many training frames."""
        trials = [Trial(split, method, frames) for method in TABLE_5_METHODS]
        if not (self.brief and split == "frame"):
            sizes = sorted({size for size in self.sizes if size < frames} | {frames})
            trials += [
                Trial(split, method, size, repeat)
                for size in sizes
                for repeat in range(self.repeats if size == sizes[0] else 1)
                for method in (*HAND_CRAFTED, *ARCHITECTURES)
            ]
        return list(dict.fromkeys(trials))

    def settings(self, trial: Trial, frames: int) -> Settings:
        """How one network is trained. Villus's own keeps the defaults of `villus train`, but for the epochs."""
        epochs = round(self.epochs * (frames / trial.size) ** 0.5)
        settings = Settings(epochs=epochs, seed=(self.seed + trial.repeat) % 2**32)
        if trial.method == VILLUS:
            return replace(settings, weights=self.weights)
        if self.schedule == "paper":
            return replace(settings, schedule="paper", augment="none")
        return replace(settings, augment="flips", batch_size=_BATCH, learning_rate=_LEARNING_RATE)
