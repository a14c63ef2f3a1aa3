"""A model of any released format opens, and gives the results that it gave. The samples are synthetic."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from villus import classify
from villus.errors import ModelError, NewerFormatError
from villus.files import sha256
from villus.models import activate, embed_stills, load_model, log_odds, save_model
from villus.sections import evidence_from

FORMATS = Path(__file__).parent / "formats"
SHIFTS = np.array([0, 1, -1, 0.5])


def faint_features(model):
    """Scaled down, so that no probability saturates and a shift shows."""
    return embed_stills(model, [FORMATS / "1" / "24.png", FORMATS / "1" / "50.png"]) / 100


def edited(tmp_path, edit):
    folder = shutil.copytree(FORMATS / "2" / "model", tmp_path / "model")
    record = json.loads((folder / "model.json").read_text())
    edit(record)
    (folder / "model.json").write_text(json.dumps(record))
    return folder


def test_in_format_2_the_decoder_takes_out_its_own_shifts():
    model = load_model(FORMATS / "2" / "model")
    features = faint_features(model)
    plain = load_model(FORMATS / "1" / "model").heads["organ"].logits(features)
    assert model.tasks["organ"].shifts == tuple(SHIFTS)
    assert model.score(features)["organ"] == pytest.approx(activate(plain + SHIFTS, False), abs=1e-5)
    assert evidence_from(model, features).scores == pytest.approx(
        activate(plain + SHIFTS / 2, False), abs=1e-5
    )


def test_in_format_1_shifts_serve_both_and_the_file_is_left_alone(tmp_path):
    def as_format_1(record):
        record["format_version"] = 1
        for task in record["tasks"].values():
            del task["decoder_shifts"]

    folder = edited(tmp_path, as_format_1)
    stored = sha256(folder / "model.json")
    model = load_model(folder)
    features = faint_features(model)
    plain = load_model(FORMATS / "1" / "model").score(features)["organ"]
    assert evidence_from(model, features).scores == pytest.approx(plain, abs=1e-5)
    assert model.hash == stored == sha256(folder / "model.json")

    again = save_model(tmp_path / "again", model.record, model.heads, {"trunk.onnx": folder / "trunk.onnx"})
    assert json.loads((again.folder / "model.json").read_text())["format_version"] == 5
    assert (again.tasks, again.trunk_hash) == (model.tasks, model.trunk_hash)


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(NewerFormatError, match="Upgrade Villus"):
        load_model(edited(tmp_path, lambda record: record.update(format_version=99)))


def test_the_earlier_bundled_model_is_said_to_be_gone():
    with pytest.raises(ModelError, match="no longer comes with the model 'bundled-1'"):
        load_model("bundled-1")


@pytest.mark.parametrize(
    ("folder", "weight"),
    [("2/looks/models/looking-444ec2f25373", 0.5), ("5/studies/models/weighted-d6e010be4184", 0.75)],
)
def test_the_second_look_has_half_the_say_unless_format_5_gives_it_more(folder, weight):
    model, view = load_model(FORMATS / folder), np.full((48, 48, 3), (150, 90, 115), np.uint8)
    first, both = (
        log_odds(classify(view[None], model=model, quick=quick).scores["findings"])[0, 0]
        for quick in (True, False)
    )
    second = model.second_look.look(view).logits.item()
    assert abs(first - second) > 1
    assert both == pytest.approx((1 - weight) * first + weight * second, abs=0.01)
