"""Training with boxes, on synthetic frames in which a patient's mucosa would give the finding away."""

import cv2
import numpy as np
import pytest
from PIL import Image

import villus
from villus.errors import TableError
from villus.imaging import load_view
from villus.models.attention import heat_map

pytest.importorskip("timm")
onnx = pytest.importorskip("onnx")

SIDE, MARGIN = 112, 30


def frame(mucosa, spot, rng):
    """A round field, off centre in a wider picture, with a white spot."""
    pixels = np.clip(np.array(mucosa) + rng.normal(0, 4, (SIDE, SIDE, 3)), 0, 255).astype(np.uint8)
    if spot is not None:
        cv2.circle(pixels, spot.tolist(), 7, (250, 245, 230), -1)
    pixels *= cv2.circle(np.zeros((SIDE, SIDE, 1), np.uint8), (SIDE // 2,) * 2, SIDE // 2, 1, -1)
    return np.pad(pixels, ((0, 0), (MARGIN, 4), (0, 0)))


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """In `train` only the pale patient has spots; in `val` only the dark one."""
    folder, rng = tmp_path_factory.mktemp("boxed"), np.random.default_rng(0)
    lines = ["path,group,split,findings,finding_boxes"]
    for image in range(200):
        side, pale = "val" if image < 40 else "train", image % 2
        spot = rng.integers(28, 84, 2) if pale == (side == "train") else None
        Image.fromarray(frame((180, 115, 85) if pale else (140, 80, 55), spot, rng)).save(
            folder / f"{image}.png"
        )
        box = (
            "none,"
            if spot is None
            else "polyp,Polyp {} {} {} {}".format(*np.r_[spot - 7, spot + 7] + [MARGIN, 0] * 2)
        )
        lines.append(f"{image}.png,{side}{pale},{side},{box}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


def test_the_lesion_is_learnt_and_the_heat_map_lies_on_it(labels, tmp_path):
    settings = villus.Settings(epochs=10, batch_size=16, side=64, weights="random", precision="int8")
    model = villus.train(labels, out=tmp_path / "m", arch="villus-lean", settings=settings)
    assert "Sub" not in {node.op_type for node in onnx.load(model.folder / "trunk.onnx").graph.node}
    assert model.record.made_by["int8_drift"] < 0.05
    assert model.record.accuracy["findings"]["macro_auc"]["value"] > 0.95
    misses = []
    for image in range(0, 40, 2):
        view = load_view(labels.with_name(f"{image}.png"), 64)
        heat = heat_map(model, view, "findings", "polyp")
        misses.append(
            np.hypot(*np.argwhere(heat == heat.max())[0] - np.argwhere(view[..., 2] > 200).mean(axis=0))
        )
    assert np.median(misses) < 10


def test_a_share_of_each_step_can_stay_unchanged(labels):
    from villus.training.batches import Batches, chances

    table = villus.read_labels(labels)
    batches = Batches(table, chances(table), 64, 12, "capsule", 0, unchanged=0.25)
    [(rows, frames)] = batches.between(0, 1, threads=1)
    views = [load_view(table.file(row), 64) for row in rows]
    same = [np.array_equal(one.view, view) for one, view in zip(frames, views, strict=True)]
    assert same == [True] * 3 + [False] * 9
    assert [len(one.spots) for one in frames[:3]] == table.tasks["findings"].values[rows[:3], 0].tolist()


@pytest.mark.parametrize("seed", range(20))
def test_boxes_follow_their_lesions_through_grafts_and_turns(labels, seed):
    from villus.training.batches import Batches, chances

    table = villus.read_labels(labels)
    [(_, frames)] = Batches(table, chances(table), 64, 12, "capsule", seed).between(0, 1, threads=1)
    assert any(len(one.spots) for one in frames)
    for one in frames:
        blue = one.view[..., 2].astype(float)
        bright = (blue > 1.9 * np.median(blue[one.view[..., 0] > 60])).view(np.uint8)
        white = (np.argwhere(cv2.erode(bright, None, borderValue=0))[:, None, ::-1] + 0.5) / 64
        within = (np.abs(white - one.spots[:, 1:3]) < one.spots[:, 3:] + 0.01).all(axis=2)
        assert within.any(axis=1).all()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("polyp,polyp 1 2 3", "not a list of boxes"),
        ("polyp,10 20 30 40", "not a list of boxes"),
        ("polyp,polyp 30 20 10 40", "not a list of boxes"),
        ("polyp,polyp 0.1 0.2 0.3 0.4", "in pixels"),
        ("polyp,polyp 1 2 nan 40", "not a list of boxes"),
        ("none,polyp 10 20 30 40", "a box for 'polyp', which 'findings' lacks"),
        ("polyp,blood 10 20 30 40", "a box for 'blood'"),
    ],
)
def test_a_wrong_box_is_named_by_its_line(labels, cells, message):
    wrong = labels.with_name("wrong.csv")
    wrong.write_text(f"path,group,findings,finding_boxes\n0.png,p,polyp,\n1.png,p,{cells}\n")
    with pytest.raises(TableError, match=f"line 3.*{message}"):
        villus.read_labels(wrong)


def test_boxes_of_a_larger_copy_of_the_images_are_refused(labels, tmp_path):
    wrong = labels.with_name("larger.csv")
    wrong.write_text(
        "path,group,findings,finding_boxes\n0.png,p,polyp,polyp 200 200 300 300\n1.png,p,none,\n"
    )
    with pytest.raises(TableError, match="line 2: a box lies outside the image, which is 146 × 112"):
        villus.train(wrong, out=tmp_path / "m", settings=villus.Settings(epochs=1))
