import base64
import io
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support.studies import paint, rows, standard_shots

import villus
from villus.studies import LandmarkEdit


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
        if path.suffix == ".jpg":
            yield np.asarray(Image.open(path))
        elif path.suffix == ".html":
            for coded in re.findall(r"data:image/jpeg;base64,([^\"]+)", path.read_text("utf-8")):
                yield np.asarray(Image.open(io.BytesIO(base64.b64decode(coded))))


def test_no_pixel_from_outside_the_field_reaches_any_file(tiny_model, tmp_path):
    features, scores, pictures = [], [], []
    for name, ink in (("blue", (0, 0, 255)), ("white", (255, 255, 255))):
        exam, out = exported(tmp_path / name, ink), tmp_path / f"{name}-out"
        study = villus.analyze(exam, out=out, model=tiny_model).studies[0].open()
        study.edit(LandmarkEdit(name="first_colon", frame=77)).edit(
            LandmarkEdit(name="first_small_bowel", frame=27)
        )
        villus.make_labels("studies", out, out=out / "labels.csv")
        (tmp_path / "t.csv").write_text(
            f"path,group,organ\n{name}/9.png,a,colon\n{name}/50.png,b,small_bowel\n"
        )
        villus.evaluate(tiny_model, tmp_path / "t.csv", out=out / "evaluation")
        pictures.append(sorted(picture.tobytes() for picture in pictures_in(out)))
        features.append(np.array(study.features()))
        scores.append(villus.classify(exam, model=tiny_model).scores["organ"])
    assert len(pictures[0]) > 70
    assert pictures[0] == pictures[1]
    assert np.array_equal(*features)
    assert np.array_equal(*scores)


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
