"""A folder of studies keeps one copy of each model that scored them, so that it can move and outlive releases."""

import re
import shutil
from pathlib import Path

from villus.errors import ModelError
from villus.files import creating_folder, sha256, write_text
from villus.models import Model
from villus.models.model import BUNDLED
from villus.models.record import RECORD_FILE
from villus.records import Record, read_record
from villus.studies.given import STUDY_FORMAT, Given
from villus.studies.lock import locked
from villus.studies.store import read_source

MODELS_FOLDER = "models"
_PASSED_OVER_FILE = "signed.json"


class _PassedOver(Record):
    """The signed studies that a change of model passed over. Models are named as in `Given.model`."""

    format_version: int = STUDY_FORMAT
    studies: dict[str, tuple[str | None, str | None]]
    """By the exam's fingerprint and camera: the model that it kept, and the one that it would have had."""


def find_model(study: Path, model_hash: str) -> Path | None:
    """The folder of the model with this hash: the bundled one, or a copy in the study's cohort or in the study."""
    places = [BUNDLED, *_copies(study.parent), *_copies(study)]
    if (source := read_source(study)) and source.model:
        places.append(Path(source.model))
    return _with_hash(places, model_hash)


def keep_model(home: Path, model: Model) -> None:
    """Copy the model into a cohort's folder, or a lone study's, unless it is there."""
    with locked(home, wait_s=-1):
        if _with_hash(_copies(home), model.hash):
            return
        name = re.sub(r"[^\w-]+", "-", model.record.name)[:40]
        folder = home / MODELS_FOLDER / f"{name}-{model.hash[:12]}"
        shutil.rmtree(folder, ignore_errors=True)  # A copy whose record is damaged.
        with creating_folder(folder) as scratch:
            for file in (RECORD_FILE, *model.record.hashes):
                if (
                    model.folder / file
                ).is_file():  # Weights that only training needs may have been left out.
                    shutil.copyfile(model.folder / file, scratch / Path(file).name)


def kept_models(home: Path) -> list[Path]:
    """The folders of the models that a cohort's folder, or a lone study's, keeps."""
    return [folder for folder in _copies(home) if (folder / RECORD_FILE).is_file()]


def new_model_folder(home: Path) -> Path:
    """Where the next model that is taught within this folder goes."""
    numbers = (re.match(r"taught-(\d+)", folder.name) for folder in _copies(home))
    return home / MODELS_FOLDER / f"taught-{max((int(one[1]) for one in numbers if one), default=0) + 1}"


def note_passed_over(home: Path, given: Given, chosen: str | None) -> None:
    """Remember the model that the user chose for a study, if the study stays with another."""
    with locked(home, wait_s=-1):
        before = _passed_over(home)
        studies = {key: models for key, models in before.items() if key != _key(given)}
        if chosen != given.model:
            studies[_key(given)] = given.model, chosen
        if studies != before:
            write_text(
                home / MODELS_FOLDER / _PASSED_OVER_FILE, _PassedOver(studies=studies).model_dump_json()
            )


def chosen_model(study: Path, given: Given) -> str | None:
    """The model that the user last chose for a study. A signed study may still have an earlier one."""
    noted = _passed_over(study) | _passed_over(study.parent)
    kept, chosen = noted.get(_key(given), (given.model, given.model))
    return chosen if kept == given.model else given.model


def _key(given: Given) -> str:
    return f"{given.fingerprint} {given.camera}"


def _passed_over(home: Path) -> dict[str, tuple[str | None, str | None]]:
    path, remedy = home / MODELS_FOLDER / _PASSED_OVER_FILE, "Delete that file, and apply your model again."
    if not path.is_file():
        return {}
    return read_record(path, _PassedOver, newest=STUDY_FORMAT, error=ModelError, remedy=remedy).studies


def _copies(home: Path) -> list[Path]:
    return sorted((home / MODELS_FOLDER).glob("[!.]*"))


def _with_hash(places: list[Path], model_hash: str) -> Path | None:
    records = (place / RECORD_FILE for place in places)
    return next((path.parent for path in records if path.is_file() and sha256(path) == model_hash), None)
