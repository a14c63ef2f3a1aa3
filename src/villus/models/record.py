"""What `model.json` says about a model."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from villus.records import Record

MODEL_FORMAT = 5
RECORD_FILE = "model.json"
TRUNK_FILE = "trunk.onnx"
HEADS_FILE = "heads.safetensors"
WEIGHTS_FILE = "weights.safetensors"
PATCHES_FILE = "second-patches.onnx"
CELLS_FILE = "second-cells.onnx"
MEMORY_FILE = "memory.safetensors"


class Task(Record):
    """What one head tells apart, and how far its probabilities can be trusted."""

    classes: tuple[str, ...] = Field(min_length=1)
    multi_label: bool = False
    thresholds: tuple[float, ...] | None = None
    """For each class of a multi-label task, the probability from which a frame is worth a look."""
    calibrated: bool = False
    scale: float = 1.0
    shifts: tuple[float, ...] | None = None
    """The calibration that is folded into the head: its logits are the network's, times `scale`, plus these."""
    decoder_shifts: tuple[float, ...] | None = None
    """What the section decoder takes off the organ head's logits before it counts votes. By default, `shifts`."""
    unproven: tuple[str, ...] = ()
    """Classes that were measured on too few real frames of unseen patients."""
    taught_looks: tuple[str, ...] = ()
    """Classes that were taught on the second look's features, and so get second looks of their own."""

    @model_validator(mode="before")
    @classmethod
    def _default_decoder_shifts(cls, given: Any) -> Any:
        """This is also all that format 1 lacks: its `shifts` served for both."""
        return {"decoder_shifts": given.get("shifts")} | given if isinstance(given, dict) else given


class Preprocessing(Record):
    """The optical field, masked and scaled to a square of RGB bytes. The trunk does its own normalising."""

    side: int = Field(ge=16, le=1024)
    mean: float = 0.0
    std: float = 1.0


class SecondLookRecord(Record):
    """A larger network for findings and organs: a backbone in `PATCHES_FILE`, and heads in `CELLS_FILE`."""

    architecture: str
    side: int = Field(ge=16, le=1024)
    classes: tuple[str, ...] = Field(min_length=1)
    thresholds: tuple[float, ...]
    """For its own probabilities."""
    weight: float = Field(default=0.5, gt=0, le=1)
    """Its share in a finding's log-odds. The first pass has the rest."""
    organs: tuple[str, ...] = ()
    """The classes of its organ head, if it has one. That counts only for a task `organ` with the same classes."""
    episode_scale: float = Field(default=1.0, gt=0)
    episode_shift: float = 0.0
    """An episode's log-odds of being true are those of its best image, times the scale, plus the shift."""
    accuracy: dict[str, Any] = Field(default_factory=dict)
    """Of the second look alone, on patients that were left out of its training."""

    @model_validator(mode="after")
    def _one_threshold_each(self) -> Self:
        if len(self.thresholds) != len(self.classes):
            raise ValueError("each class needs one threshold")
        return self


class LandmarkAccuracy(Record):
    """How one landmark fared, in the left-out exams in which the model gave it without a doubt."""

    exams: int = Field(ge=0)
    right: int = Field(ge=0)
    reach: int | None = Field(default=None, ge=0)
    """The images to each side that hold the truth 9 times in 10. None with too few exams to say."""


class LandmarkMeasurement(Record):
    """The model's landmarks against known ones. Only this can make a landmark `high`."""

    basis: str
    """A hash of all that placed the landmarks. The measurement lapses when that changes."""
    images: tuple[int, int]
    """The shortest and the longest exam for which it holds."""
    landmarks: dict[str, LandmarkAccuracy]


class ModelRecord(Record):
    """An older record is migrated in memory only, because studies know a model by its file's hash."""

    format_version: int = MODEL_FORMAT
    name: str
    kind: Literal["network", "coimbra", "wrapped"] = "network"
    """Its method, in `METHODS`."""
    architecture: str
    preprocessing: Preprocessing
    features: int = Field(ge=1)
    pooling: Literal["mean_max", "other"] = "other"
    """`mean_max`: the features are the spatial map's means, then its maxima."""
    first_layers: dict[str, str] = Field(default_factory=dict)
    """For each input stream, the name of its first kernel in the weights file."""
    precision: Literal["fp32", "int8"] = "fp32"
    tasks: dict[str, Task]
    second_look: SecondLookRecord | None = None
    landmarks: LandmarkMeasurement | None = None
    patients: tuple[str, ...] = ()
    """The groups whose frames trained the trunk or a head."""
    tuned_on: tuple[str, ...] = ()
    """The groups whose frames only set calibration and thresholds."""
    accuracy: dict[str, Any] = Field(default_factory=dict)
    made_by: dict[str, Any] = Field(default_factory=dict)
    terms: str = ""
    hashes: dict[str, str] = Field(default_factory=dict)
    """SHA-256 of each file."""

    @property
    def looks_at_organs(self) -> bool:
        """Whether the second look has a say on the organs."""
        organ = self.tasks.get("organ")
        return bool(self.second_look and organ and self.second_look.organs == organ.classes)

    @model_validator(mode="after")
    def _second_look_has_a_first(self) -> Self:
        if self.second_look and not ("findings" in self.tasks and self.tasks["findings"].thresholds):
            raise ValueError("a second look needs the task 'findings', with thresholds")
        return self

    @field_validator("format_version")
    @classmethod
    def _migrated(cls, _stored: int) -> int:
        return MODEL_FORMAT


def score_columns(tasks: dict[str, Task]) -> list[str]:
    """A heading for each class of each task, such as `organ_colon`."""
    return [f"{name}_{label}" for name, task in tasks.items() for label in task.classes]
