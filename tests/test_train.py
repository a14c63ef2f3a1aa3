import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support.studies import Shot, paint, rows

import villus

torch = pytest.importorskip("torch")
pytest.importorskip("timm")

# The smallest backbone that timm has, so that these tests need no download.
SMALL = {"arch": "test_resnet"}
SMALL_OPTIONS = ["--arch", "test_resnet", "--weights", "random", "--side", "32"]


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("frames"), np.random.default_rng(0)
    shots = [Shot("stomach", str(rng.choice(["wall", "clear_blob"])), rng.random() < 0.4) for _ in range(320)]
    lines = ["path,group,split,motility,findings"]
    for image, (shot, pixels) in enumerate(zip(shots, paint(shots), strict=True)):
        Image.fromarray(pixels).save(folder / f"{image}.png")
        motility, findings = (
            shot.event * bool(image % 3),
            ("polyp" if shot.lesion else "none") * bool(image % 7),
        )
        lines.append(f"{image}.png,p{image % 5},{'train' if image % 5 else 'val'},{motility},{findings}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


def settings(**changes):
    return replace(
        villus.Settings(epochs=8, batch_size=16, learning_rate=5e-3, side=32, weights="random"), **changes
    )


@pytest.fixture(scope="module")
def trained(labels, tmp_path_factory):
    return villus.train(
        labels, out=tmp_path_factory.mktemp("trained") / "m", settings=settings(precision="int8"), **SMALL
    )


def test_several_tasks_with_missing_labels_are_learnt_and_calibrated(trained, labels):
    assert trained.record.accuracy["motility"]["mean_recall"]["value"] > 0.9
    assert trained.record.accuracy["findings"]["macro_auc"]["value"] > 0.9
    assert all(task.calibrated for task in trained.tasks.values())
    assert (trained.record.patients, trained.record.tuned_on) == (("p1", "p2", "p3", "p4"), ("p0",))
    table = [row for row in rows(labels) if row["split"] == "val" and row["motility"]]
    scored = villus.classify([labels.parent / row["path"] for row in table], model=trained)
    assert (
        np.mean([said == row["motility"] for said, row in zip(scored.labels("motility"), table, strict=True)])
        > 0.9
    )
    assert scored.unfamiliar.mean() < 0.1


def test_a_model_holds_no_pickle_and_no_local_path(trained, labels):
    files = {path.name: path.read_bytes() for path in trained.folder.iterdir()}
    assert set(files) == {
        "model.json",
        "memory.safetensors",
        "trunk.onnx",
        "heads.safetensors",
        "weights.safetensors",
        "curves.png",
    }
    for place in ("site-packages", "networks.py", str(labels.parent), str(trained.folder.parent)):
        assert not any(place.encode() in content for content in files.values())
    assert list(trained.folder.parent.iterdir()) == [trained.folder]


def test_noise_is_unfamiliar(trained):
    noise = np.random.default_rng(1).integers(0, 256, (20, 32, 32, 3), np.uint8)
    assert trained.unfamiliar(trained.embed(noise)).all()


def test_a_killed_run_resumes_to_the_same_weights(trained, labels, tmp_path, monkeypatch):
    monkeypatch.setattr("villus.training.fitting._SAVE_EVERY_S", 0)
    steps = []

    def die_once(step, done, total):
        steps.append(done)
        if len(steps) == 37:
            raise KeyboardInterrupt

    options = {"out": tmp_path / "m", "settings": settings(precision="int8"), "progress": die_once, **SMALL}
    with pytest.raises(KeyboardInterrupt):
        villus.train(labels, **options)
    assert not (tmp_path / "m").exists()
    resumed = villus.train(labels, **options)
    assert steps[37] == 38
    assert resumed.record.hashes["weights.safetensors"] == trained.record.hashes["weights.safetensors"]


def test_continuing_keeps_the_heads_that_the_table_cannot_teach(trained, labels, tmp_path):
    shots = [
        Shot(organ, event) for organ in ("stomach", "small_bowel") for event in ("wall", "clear_blob")
    ] * 20
    for image, pixels in enumerate(paint(shots)):
        Image.fromarray(pixels).save(tmp_path / f"{image}.png")
    lines = [f"{image}.png,q,{shot.organ}" for image, shot in enumerate(shots)]
    (tmp_path / "t.csv").write_text("path,group,organ\n" + "\n".join(lines))
    model = villus.train(
        tmp_path / "t.csv",
        out=tmp_path / "m",
        start=trained.folder,
        settings=villus.Settings(epochs=10, batch_size=16),
    )
    assert list(model.tasks) == ["motility", "findings", "organ"]
    stills = [labels.parent / f"{image}.png" for image in range(0, 320, 5)]
    before, after = (villus.classify(stills, model=one).labels("motility") for one in (trained, model))
    assert np.mean(np.array(before) == np.array(after)) > 0.9


def test_two_frames_a_class_give_an_uncalibrated_model_with_no_download(labels, tmp_path):
    lines = [f"{labels.parent}/{image}.png,p,{'ab'[image % 2]},{'xy'[image // 2]}" for image in range(4)]
    (tmp_path / "t.csv").write_text("path,group,type,other\n" + "\n".join(lines))
    script = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(7))
from villus.cli import main
main(["train", "t.csv", "--task", "type", "other", "--epochs", "1", "--out", "m"])
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Uncalibrated, for want of labelled val frames: type, other." in run.stderr

    assert list(villus.classify(labels.parent / "0.png", model=tmp_path / "m").scores) == ["type", "other"]


@pytest.mark.skipif(sys.platform != "linux", reason="torchrun is tried on Linux alone")
def test_two_processes_under_torchrun_give_one_model(labels, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--rdzv-backend",
        "c10d",
    ]
    launch += [
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
        "-m",
        "villus",
        "train",
        str(labels),
    ]
    options = [
        "--out",
        "m",
        "--epochs",
        "8",
        "--batch-size",
        "16",
        "--learning-rate",
        "0.005",
        "--device",
        "cpu",
    ]
    run = subprocess.run([*launch, *SMALL_OPTIONS, *options], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout.count("Model:")) == (0, 1), run.stderr
    assert (
        json.loads((tmp_path / "m" / "model.json").read_bytes())["accuracy"]["motility"]["mean_recall"][
            "value"
        ]
        > 0.9
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--task", "organ"], "no task column 'organ'"),
        (["--arch", "resnet17"], "Unknown architecture"),
        (["--arch", "resnet18", "--weights", "absent.safetensors"], "does not exist"),
        (["--epochs", "0"], "epochs is 0"),
        (["--device", "tpu"], "Unknown device"),
    ],
)
def test_wrong_options_are_refused_before_training(cli, labels, tmp_path, options, message):
    run = cli("train", labels, "--out", tmp_path / "m", *options)
    assert (run.code, message in run.err) == (1, True)
    assert not list(tmp_path.iterdir())


def test_a_patient_on_both_sides_is_refused(cli, labels, tmp_path):
    leaky = labels.with_name("leaky.csv")
    leaky.write_text(labels.read_text().replace("p0,val", "p1,val"))
    assert "patient 'p1' is in both" in cli("train", leaky, "--out", tmp_path / "m").err
