"""The second look in `analyze`, with a hand-made one whose right answers are known."""

import os
import re
import shutil

import av
import numpy as np
import pytest
from scipy.special import expit, logit
from support.looks import MARGIN, SPOT, spotted_exam, with_second_look
from support.studies import SIDE, summary

import villus
from villus.exams import Exam
from villus.imaging import list_images, read_image
from villus.measures import Examined, find_episodes
from villus.measures.candidates import choose_candidates, looks_allowed
from villus.models import Head, Looks, SecondLookRecord, Task, save_model
from villus.models.second_look import SecondLook

SPOTS, DECOYS = (10, 40, 41), (20, 21, 22)


@pytest.fixture(scope="module")
def model(tiny_model, tmp_path_factory):
    return with_second_look(tiny_model, tmp_path_factory.mktemp("second") / "looking")


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    return spotted_exam(
        tmp_path_factory.mktemp("exam") / "e", 60, spots=SPOTS, decoys=DECOYS, blue={10: 140, 40: 145}
    )


@pytest.fixture
def looks(monkeypatch):
    """Grows by one with each second look."""
    taken, look = [], SecondLook.look
    monkeypatch.setattr(SecondLook, "look", lambda self, view: taken.append(1) or look(self, view))
    return taken


def spans(episodes):
    return [(one.label, one.start, one.end) for one in episodes]


def analyse(exam, out, model, **options):
    return villus.analyze(exam, out=out, model=model, **options).studies[0]


def test_episodes_have_boxes_and_are_ranked_by_probability(exam, model, tmp_path):
    study = analyse(exam, tmp_path, model)
    episodes = study.summary.episodes
    assert spans(episodes) == [("blood", 40, 41), ("blood", 10, 10)]
    assert episodes[0].best_frame == 41
    still = villus.classify(exam / "41.png", model=model)
    assert episodes[0].probability == pytest.approx(still.scores["findings"][0, 0], abs=0.01)
    assert episodes[0].probability > episodes[1].probability
    assert np.allclose([one["box"] for one in summary(study.folder)["episodes"]], [SPOT] * 2, atol=4)
    drawn = re.findall(r"inset: (.+?)% (.+?)% (.+?)% (.+?)%", study.report.read_text("utf-8"))
    left, top, right, bottom = (np.array(SPOT) - (MARGIN, 0) * 2) / SIDE
    assert np.allclose(np.float32(drawn) / 100 + 0.02, [[top, 1 - right, 1 - bottom, left]] * 2, atol=0.05)


def test_a_calibration_rescales_the_episodes_and_leaves_their_order_and_the_stills(
    exam, model, tiny_model, tmp_path
):
    scaled = with_second_look(tiny_model, tmp_path / "scaled", episode_scale=0.5, episode_shift=-3)
    plain, calibrated = (analyse(exam, tmp_path / "out", one).summary.episodes for one in (model, scaled))
    assert spans(calibrated) == spans(plain)
    still = villus.classify(exam / "10.png", model=scaled).scores["findings"][0, 0]
    assert still == pytest.approx(plain[1].probability, abs=0.01)
    assert calibrated[1].probability == pytest.approx(expit(0.5 * logit(still) - 3), abs=0.01)


def test_quick_leaves_it_out_and_never_takes_it_away(cli, exam, model, looks, tmp_path):
    exam = shutil.copytree(exam, tmp_path / "e")
    assert cli("analyze", exam, "--out", tmp_path / "out", "--model", model.folder, "--quick").code == 0
    quick = villus.open_study(tmp_path / "out" / "e")
    (decoy,) = summary(quick.folder)["episodes"]
    assert (decoy["start"], decoy["box"], summary(quick.folder)["second_looks"], looks) == (
        20,
        None,
        None,
        [],
    )

    later = analyse(exam, tmp_path / "out", None)
    assert not later.skipped
    assert later.open().scan.features_file == quick.scan.features_file
    assert later.summary.second_looks == len(looks) == len(SPOTS + DECOYS)
    assert analyse(exam, tmp_path / "out", None).skipped
    assert analyse(exam, tmp_path / "out", None, quick=True).skipped
    os.utime(exam / "0.png", (1, 1))
    assert analyse(exam, tmp_path / "out", None, quick=True, fps=2).summary.episodes[0].box
    assert len(looks) == len(SPOTS + DECOYS)
    assert later.summary.episodes == analyse(exam, tmp_path / "at once", model).summary.episodes


def test_a_videos_candidates_are_caught_during_the_scan(exam, model, monkeypatch, tmp_path):
    with av.open(tmp_path / "v.mp4", "w") as video:
        frames = [read_image(path) for path in list_images(exam)]
        stream = video.add_stream("libx264", 25, width=frames[0].shape[1], height=SIDE, options={"crf": "10"})
        for pixels in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
        video.mux(stream.encode())
    sought, view = [], Exam.view
    monkeypatch.setattr(
        Exam, "view", lambda self, frame, side: sought.append(frame) or view(self, frame, side)
    )
    caught = analyse(tmp_path / "v.mp4", tmp_path / "a", model).summary.episodes
    assert (len(caught), sought) == (2, [])
    analyse(tmp_path / "v.mp4", tmp_path / "b", model, quick=True)
    assert analyse(tmp_path / "v.mp4", tmp_path / "b", model).summary.episodes == caught
    assert sought == sorted(SPOTS + DECOYS)


def test_other_heads_keep_the_looks_and_their_own_suggestions(exam, model, tiny_model, looks, tmp_path):
    """These heads call the decoys a tattoo, which the second look lacks, and every image blood."""
    old = model.heads["findings"]
    head = Head(old.weight[[0, 0]], np.float32([-4, -12]), multi_label=True)
    task = Task(classes=("blood", "tattoo"), multi_label=True, thresholds=(0.5, 0.5), calibrated=True)
    record = model.record.model_copy(update={"tasks": model.tasks | {"findings": task}})
    files = {"trunk.onnx": model.folder / "trunk.onnx"} | model.second_look_files()
    taught = save_model(
        tmp_path / "taught", record, model.heads | {"findings": head}, files, model.familiarity
    )
    first = analyse(exam, tmp_path / "out", model)

    exam.rename(exam.with_name("away"))
    villus.rescore(first.folder, model=taught)
    found = summary(first.folder)
    assert sorted((one["label"], bool(one["box"])) for one in found["episodes"]) == [
        ("blood", True),
        ("tattoo", False),
    ]
    assert any("no second look" in one for one in found["warnings"])
    villus.rescore(first.folder, model=model)
    assert summary(first.folder)["episodes"] == first.summary.model_dump(mode="json")["episodes"]
    assert len(looks) == len(SPOTS + DECOYS)

    exam.with_name("away").rename(exam)
    assert villus.rescore(first.folder, model=taught)[0].computed.second.complete
    assert len(looks) == 60
    whole = analyse(exam, tmp_path / "out", taught).summary
    assert (len(looks), whole.second_looks) == (60, 60)
    assert not any("no second look" in one for one in whole.warnings)
    assert spans(analyse(exam, tmp_path / "out", tiny_model).summary.episodes) == [("blood", 20, 22)]


def test_it_runs_on_a_cluster(exam, model, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, processes=False, dashboard_address=None, protocol="tcp://", host="127.0.0.1"
    ) as cluster:
        far = analyse(exam, tmp_path / "far", model, scheduler=cluster.scheduler_address)
    assert far.summary.episodes == analyse(exam, tmp_path / "near", model).summary.episodes


def test_a_long_alarm_cannot_use_up_the_looks():
    rng = np.random.default_rng(0)
    features, suspicion = rng.normal(size=(57_600, 32)), np.full(57_600, -9, np.float32)
    features[10_000:25_000], suspicion[10_000:25_000] = rng.normal(size=32), rng.normal(4, 0.3, 15_000)
    faint = np.arange(30_000, 57_000, 1000)
    suspicion[faint] = -1
    chosen = choose_candidates(suspicion, features, looks_allowed(57_600))
    assert len(chosen) <= 0.01 * 57_600
    assert set(faint) < set(chosen)


def test_a_fainter_lesion_gets_its_look_before_an_obvious_one_gets_a_second():
    rng = np.random.default_rng(0)
    features, suspicion = rng.normal(size=(57_600, 32)), np.full(57_600, -9, np.float32)
    obvious, faint = np.arange(0, 28_000, 140), np.arange(30_000, 57_000, 200)
    for start in obvious:  # Each is in view for long, from ever new angles.
        suspicion[start : start + 48] = rng.normal(4, 0.3, 48)
    suspicion[faint] = 3
    chosen = choose_candidates(suspicion, features, looks_allowed(57_600))
    assert set(faint) < set(chosen)
    assert set(chosen[chosen < 28_000] // 140) == set(obvious // 140)


def test_an_obvious_lesion_beside_a_stronger_alarm_goes_before_many_faint_ones():
    features, suspicion = np.random.default_rng(0).normal(size=(57_600, 32)), np.full(57_600, -9, np.float32)
    suspicion[::60], suspicion[[1000, 1030]] = 1, (6, 5)
    assert {1000, 1030} < set(choose_candidates(suspicion, features, looks_allowed(57_600)))


def test_a_lesion_seen_again_is_one_episode_and_another_is_not():
    features, first = np.random.default_rng(0).normal(size=(3000, 32)), np.zeros((3000, 1), np.float32)
    images = np.array([100, 130, 160, 1000])  # The same scene twice, another, and the first again much later.
    features[[130, 1000]], first[images] = features[100], 0.9
    looks = Looks(np.float32([[2], [4], [3], [1]]), np.ones((4, 1, 4), np.float32))
    record = SecondLookRecord(architecture="", side=48, classes=("blood",), thresholds=(0.5,))
    tasks = {"findings": Task(classes=("blood",), multi_label=True, thresholds=(0.5,))}
    found = find_episodes(
        tasks, {"findings": first}, np.ones(3000, bool), Examined(record, images, looks, features)
    )
    assert [(one.start, one.best, one.stop) for one in found] == [
        (100, 130, 131),
        (160, 160, 161),
        (1000, 1000, 1001),
    ]
