import base64
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from support.exams import write_folder
from support.screens import shows_green, written
from support.studies import Shot, paint, rows, standard_shots

import villus
from villus.imaging import doubtful, encode_jpeg
from villus.reader.pictures import Pictures
from villus.studies import LabelEdit, LandmarkEdit, save_clip, save_frame
from villus.studies.pictures import pictures


def exported(folder, ink):
    """The standard exam off centre in a wide frame, with a name in each corner of its box and a panel beside it."""
    folder.mkdir()
    for image, pixels in enumerate(paint(standard_shots()[::3])):
        frame = np.zeros((120, 200, 3), np.uint8)
        frame[10:106, 12:108] = pixels
        for top, left in ((8, 4), (8, 102), (102, 4), (102, 102)):
            frame[top : top + 6, left : left + 14] = ink
        frame[20:100:8, 130:190] = ink
        Image.fromarray(frame).save(folder / f"{image}.png")
    return folder


def pictures_in(folder):
    for path in folder.rglob("*"):
        if path.suffix in (".jpg", ".png"):
            yield np.asarray(Image.open(path))
        elif path.suffix == ".mp4":
            with av.open(path) as clip:
                yield from (frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0))
        elif path.suffix == ".html":
            for coded in re.findall(r"data:image/jpeg;base64,([^\"]+)", path.read_text("utf-8")):
                yield np.asarray(Image.open(io.BytesIO(base64.b64decode(coded))))


def test_no_pixel_from_outside_the_field_reaches_any_file(tiny_model, tmp_path):
    features, scores, shown = [], [], []
    for name, ink in (("blue", (0, 0, 255)), ("white", (255, 255, 255))):
        exam, out = exported(tmp_path / name, ink), tmp_path / f"{name}-out"
        study = villus.analyze(exam, out=out, model=tiny_model).studies[0].open()
        study.edit(LandmarkEdit(name="first_colon", frame=77)).edit(
            LandmarkEdit(name="first_small_bowel", frame=27)
        )
        villus.make_labels("studies", out, out=out / "labels.csv")
        save_frame(study, 40, out / "frame.png")
        save_clip(study, 38, 42, out / "clip.mp4")
        (tmp_path / "t.csv").write_text(
            f"path,group,organ\n{name}/9.png,a,colon\n{name}/50.png,b,small_bowel\n"
        )
        villus.evaluate(tiny_model, tmp_path / "t.csv", out=out / "evaluation")
        shown.append(sorted(picture.tobytes() for picture in pictures_in(out)))
        features.append(np.array(study.features()))
        scores.append(villus.classify(exam, model=tiny_model).scores["organ"])
    assert len(shown[0]) > 70
    assert shown[0] == shown[1]
    assert np.array_equal(*features)
    assert np.array_equal(*scores)


def is_blue(picture):
    red, _, blue = picture.mean(axis=(0, 1))
    return blue > red + 20


@pytest.fixture(scope="module")
def leaky(tmp_path_factory, tiny_model):
    """A lesion with a name over it at frame 13, and a room seen through the lens at 19 and 21."""
    folder = tmp_path_factory.mktemp("leaky")
    shots = [Shot("stomach")] * 10 + [Shot(lesion=place == 3) for place in range(10)] + [Shot("colon")] * 10
    frames = [cv2.resize(frame, (256, 256)) for frame in paint(shots)]
    frames[13] = written(frames[13], at=(70, 50), scale=0.5)
    frames[19], frames[21] = frames[19][..., ::-1], frames[21][..., ::-1]
    write_folder(folder / "exam", frames)
    study = villus.analyze(folder / "exam", out=folder / "out", model=tiny_model).studies[0].open()
    study.edit(LandmarkEdit(name="first_small_bowel", frame=10)).edit(
        LandmarkEdit(name="first_colon", frame=20)
    )
    return study.edit(LabelEdit(task="findings", label="blood", start=13, end=13))


def test_no_file_pictures_a_name_or_a_room(leaky, tiny_model):
    out = leaky.folder.parent
    villus.analyze(out.parent / "exam", out=out)
    villus.make_labels("studies", out, out=out / "labels.csv")
    table = out.parent / "t.csv"
    table.write_text("path,group,organ\n" + "".join(f"exam/{n}.png,{n},colon\n" for n in (13, 19, 25)))
    villus.evaluate(tiny_model, table, out=out / "evaluation")
    assert save_clip(leaky, 10, 25, out / "clip.mp4") == 3
    for frame in (13, 19):
        with pytest.raises(villus.StudyError, match="cannot be saved"):
            save_frame(leaky, frame, out / "frame.png")
    shown = list(pictures_in(out))
    assert len(shown) > 40
    assert not any(shows_green(picture) or is_blue(picture) for picture in shown)
    assert {int(row["frame"]) for row in rows(out / "labels.csv")} == set(range(30)) - {13, 19, 21}
    assert "Picture withheld" in (leaky.folder / "report.html").read_text("utf-8")


def test_a_readers_word_overrules_the_model_but_not_text(leaky, tmp_path):
    study = villus.open_study(shutil.copytree(leaky.folder, tmp_path / "copy"))
    assert list(pictures(study, [12, 13, 19], vouched=[13, 19]).jpegs) == [12, 19]
    assert list(pictures(study, [12, 13, 19]).jpegs) == [12]


def test_the_reader_still_shows_what_is_withheld(leaky):
    screen = Pictures()
    named, room = (
        np.asarray(Image.open(io.BytesIO(screen.single(leaky, n, unmasked=False)))) for n in (13, 19)
    )
    screen.close()
    assert shows_green(named)
    assert is_blue(room)


def test_a_frame_is_doubted_when_it_stands_out_from_its_exam():
    strangeness = np.float32([-12, -5, -0.5])
    assert doubtful(strangeness, np.float32([-13] * 9)).tolist() == [False, True, True]
    assert doubtful(strangeness, np.float32([-5] * 9)).tolist() == [False, False, True]


def test_a_new_scan_keeps_no_picture_of_the_last(tiny_model, tmp_path):
    exam = write_folder(tmp_path / "exam", paint([Shot()] * 12))
    first = villus.analyze(exam, out=tmp_path / "out", model=tiny_model).studies[0].open()
    pictures(first, [2, 3])
    before = set((first.folder / "pictures").iterdir())
    villus.analyze(exam, out=tmp_path / "out", hold=2)
    assert len(before) >= 2
    assert not before & set((first.folder / "pictures").iterdir())


@pytest.mark.parametrize("exam_in_reach", [False, True])
def test_a_version_1_study_shows_its_pictures_but_for_those_with_a_name(tmp_path, exam_in_reach):
    clinic = shutil.copytree(Path(__file__).parent / "formats/1/clinic", tmp_path / "clinic")
    study = villus.open_study(clinic / "studies/S1")
    [leak] = (study.folder / "pictures").glob("*-20.jpg")
    leak.write_bytes(encode_jpeg(written(np.array(Image.open(leak)))))
    if exam_in_reach:
        study.point_to(clinic / "exams/Doe.mp4")
    shown = pictures(study, [19, 20, 21]).jpegs
    assert list(shown) == ([19, 20, 21] if exam_in_reach else [19, 21])
    assert not any(shows_green(np.asarray(Image.open(io.BytesIO(jpeg)))) for jpeg in shown.values())
    assert leak.exists() != exam_in_reach


@pytest.mark.skipif(sys.platform != "linux", reason="watches the home folder and sockets as Linux has them")
def test_no_command_uses_the_network_or_leaves_a_device_id(standard_exam, tiny_model, tmp_path):
    """ONNX Runtime uploads from C++, where no Python hook sees it; its device id in the home folder gives it away."""
    (tmp_path / "home").mkdir()
    model = ["--model", str(tiny_model.folder)]
    (tmp_path / "t.csv").write_text(
        f"path,group,organ\n{standard_exam}/30.png,a,stomach\n{standard_exam}/99.png,b,small_bowel\n"
    )
    commands = [
        ["analyze", str(standard_exam), "--out", "out", *model],
        ["classify", str(standard_exam / "1.png"), "--out", "scores.csv"],
        ["segment", "out/standard/frames.csv"],
        ["labels", "split", "t.csv"],
        ["teach", "t.csv", "--out", "taught", *model],
        ["evaluate", "taught", "t.csv", "--out", "evaluation"],
    ]
    script = f"""
import os, sys
sys.addaudithook(lambda event, _: event.startswith(("socket.connect", "socket.get", "socket.send")) and os._exit(7))
from villus.cli import main
for command in {commands!r}:
    try:
        main(command)
    except SystemExit as stop:
        assert not stop.code, command
assert "torch" not in sys.modules
"""
    clean = {
        "HOME": str(tmp_path / "home"),
        "PATH": os.environ["PATH"],
        "MPLCONFIGDIR": str(tmp_path / "plots"),
    }
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=clean, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert len(rows(tmp_path / "scores.csv")) == 1
    assert not list((tmp_path / "home").iterdir())


def test_help_loads_no_engine():
    script = "import sys, villus.cli; print(*{'numpy', 'onnxruntime', 'av', 'pydantic'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        == "\n"
    )
