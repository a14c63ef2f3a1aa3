"""The second look on stills, with a hand-made one whose right answers are known."""

import shutil

import numpy as np
import pytest
from PIL import Image
from support.looks import SPOT, spotted_exam, with_second_look
from support.studies import Shot, paint, rows

import villus
from villus.errors import ModelError, TableError
from villus.imaging import load_view
from villus.labels.boxes import parse_boxes
from villus.models.record import CELLS_FILE, PATCHES_FILE


@pytest.fixture(scope="module")
def model(tiny_model, tmp_path_factory):
    return with_second_look(tiny_model, tmp_path_factory.mktemp("second") / "looking")


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    return spotted_exam(
        tmp_path_factory.mktemp("stills") / "s", 36, spots=range(1, 36, 3), decoys=range(2, 36, 3)
    )


def write_table(stills, path, box=SPOT):
    cells = ("none,", "blood,blood {} {} {} {}".format(*box), "none,")
    lines = (f"{stills}/{image}.png,p{image // 9},train,{cells[image % 3]}" for image in range(36))
    path.write_text("\n".join(["path,group,split,findings,finding_boxes", *lines]))
    return path


def test_classify_looks_again_and_gives_boxes_in_the_images_pixels(cli, model, stills, tmp_path):
    (tmp_path / "broken.png").write_bytes(b"no picture")
    images = [*(stills / f"{image}.png" for image in range(3)), tmp_path / "broken.png"]
    cli("classify", *images, "--model", model.folder, "--out", tmp_path / "s.csv")
    found = rows(tmp_path / "s.csv")
    assert [row["findings"] for row in found] == ["none", "blood", "none", ""]
    assert [bool(row["finding_boxes"]) for row in found] == [False, True, False, False]
    (box,) = parse_boxes(found[1]["finding_boxes"])
    assert box == ("blood", *(pytest.approx(edge, abs=4) for edge in SPOT))

    cli("classify", *images, "--model", model.folder, "--out", tmp_path / "q.csv", "--quick")
    quick = rows(tmp_path / "q.csv")
    assert [row["findings"] for row in quick] == ["none", "none", "blood", ""]
    assert "finding_boxes" not in quick[0]
    assert [row["findings_polyp"] for row in quick] == [row["findings_polyp"] for row in found]


def test_evaluate_measures_both_networks_and_the_boxes(model, stills, tmp_path):
    table = write_table(stills, tmp_path / "t.csv")
    both, quick = (villus.evaluate(model, table, out=tmp_path / "e", quick=one) for one in (False, True))
    assert (both.tasks["findings"].macro_auc.value, quick.tasks["findings"].macro_auc.value) == (1, 0.5)
    assert (both.lesions.met_early, both.lesions.lesions, both.false_episodes_per_1000.value) == (4, 4, 0)
    assert (quick.lesions.met_early, quick.boxes, quick.second_look) == (0, None, False)
    assert (both.boxes.boxes, both.boxes.centre_inside.value) == (12, 1)
    assert both.boxes.overlap.value > 0.7
    elsewhere = villus.evaluate(model, write_table(stills, table, (45, 50, 70, 80)), out=tmp_path / "e").boxes
    assert (elsewhere.centre_inside.value, elsewhere.overlap.value) == (0, 0)


def test_it_is_no_part_of_the_trunk_and_teaching_keeps_it(model, tiny_model, stills, tmp_path):
    assert model.trunk_hash == tiny_model.trunk_hash
    lines = (
        f"{stills}/{image}.png,p{image // 9},{'tattoo' if image % 3 == 2 else 'none'}" for image in range(36)
    )
    (tmp_path / "t.csv").write_text("\n".join(["path,group,findings", *lines]))
    taught = villus.teach(tmp_path / "t.csv", out=tmp_path / "taught", model=model).model
    found = villus.classify([stills / "1.png", stills / "2.png"], model=taught)
    assert found.labels("findings") == ["blood", "tattoo"]
    assert list(found.boxes) == ["blood"]


def test_a_damaged_second_look_is_refused_by_name(model, stills, tmp_path):
    shutil.copytree(model.folder, tmp_path / "m")
    (tmp_path / "m" / CELLS_FILE).write_bytes(b"")
    with pytest.raises(ModelError, match=f"{CELLS_FILE} is missing or altered"):
        villus.classify(stills / "1.png", model=tmp_path / "m")


def test_train_learns_a_second_look_and_continuing_keeps_it(stills, tmp_path):
    pytest.importorskip("timm")
    table, options = write_table(stills, tmp_path / "t.csv"), {"epochs": 1, "side": 32, "augment": "none"}
    settings = villus.Settings(weights="random", **options)
    plain = villus.train(table, out=tmp_path / "plain", arch="test_resnet", settings=settings)
    assert plain.record.second_look is None

    start = with_second_look(plain, tmp_path / "start")
    settings = villus.Settings(second_look=True, **options)
    trained = villus.train(table, out=tmp_path / "trained", start=start.folder, settings=settings)
    figures = trained.record.second_look.accuracy
    assert (figures["findings"]["macro_auc"]["value"], figures["boxes"]["centre_inside"]["value"]) == (1, 1)
    assert np.allclose(villus.classify(stills / "1.png", model=trained).boxes["blood"], [SPOT], atol=6)
    assert not (tmp_path / "trained.training").exists()
    assert str(tmp_path).encode() not in (trained.folder / CELLS_FILE).read_bytes()

    assert not trained.record.second_look.organs

    kept = villus.train(
        table, out=tmp_path / "kept", start=trained.folder, settings=villus.Settings(**options)
    )
    assert (
        kept.record.hashes[CELLS_FILE] == trained.record.hashes[CELLS_FILE] != start.record.hashes[CELLS_FILE]
    )

    table.write_text(table.read_text().replace(",p1,", ",p0,").replace(",p3,", ",p2,"))
    with pytest.raises(TableError, match="lesions from 3 or more training patients"):
        villus.train(table, out=tmp_path / "few", start=start.folder, settings=settings)


@pytest.mark.parametrize("case", ["own patients", "a public patient", "a new network"])
def test_train_builds_on_the_tuned_backbone_only_where_that_leaks_nothing(stills, tmp_path, case):
    pytest.importorskip("timm")
    bundled, table = villus.load_model().record, write_table(stills, tmp_path / "t.csv")
    if case == "a public patient":
        table.write_text(table.read_text().replace(",p1,", f",{bundled.patients[0]},"))
    arch, weights = ("test_resnet", "random") if case == "a new network" else (None, "hub")
    settings = villus.Settings(second_look=True, epochs=1, side=32, augment="none", weights=weights)
    record = villus.train(table, out=tmp_path / "m", arch=arch, settings=settings).record
    tuned = record.hashes[PATCHES_FILE] == bundled.hashes[PATCHES_FILE]
    assert tuned == ("tuned" in record.second_look.architecture) == (case == "own patients")
    assert (set(bundled.patients) <= set(record.patients)) == (arch is None)


def test_train_gives_the_second_look_organs_and_its_backbone_can_be_the_teacher(tiny_model, tmp_path):
    pytest.importorskip("timm")
    shots = [Shot(("stomach", "colon")[image % 2], lesion=image % 3 == 0) for image in range(48)]
    lines = ["path,group,split,organ,findings"]
    for image, (shot, pixels) in enumerate(zip(shots, paint(shots), strict=True)):
        Image.fromarray(pixels).save(tmp_path / f"{image}.png")
        lines.append(f"{image}.png,p{image // 8},train,{shot.organ},{'blood' if shot.lesion else 'none'}")
    (table := tmp_path / "t.csv").write_text("\n".join(lines))
    options = {"epochs": 1, "side": 32, "augment": "flips"}
    plain = villus.train(
        table,
        out=tmp_path / "plain",
        arch="test_resnet",
        settings=villus.Settings(weights="random", **options),
    )
    settings = villus.Settings(second_look=True, teacher="second-look", **options)
    start = with_second_look(plain, tmp_path / "start")
    trained = villus.train(table, out=tmp_path / "trained", start=start.folder, settings=settings)
    assert trained.record.looks_at_organs
    assert trained.record.second_look.accuracy["organ"]["mean_recall"]["value"] == 1
    look = trained.second_look.look(load_view(tmp_path / "1.png", 48))
    assert trained.record.second_look.organs[look.organs.argmax()] == "colon"
    assert not (tmp_path / "trained.training").exists()
