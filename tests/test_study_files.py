"""What a reader does with a study besides editing it: seeing frames, saving them, and finding moved exams."""

import shutil

import av
import numpy as np
import pytest
from PIL import Image
from support.exams import held, write_folder, write_video
from support.studies import Shot, paint

import villus
from villus.studies import history, mark_viewed, point_all_to, save_clip, save_frame, viewed


@pytest.fixture(scope="module")
def held_study(tiny_model, tmp_path_factory):
    """30 images, each held for 5 frames; the last ten show a lesion."""
    folder = tmp_path_factory.mktemp("held")
    exam = write_video(folder / "exam.mp4", held(list(paint([Shot()] * 20 + [Shot(lesion=True)] * 10)), 5))
    return villus.analyze(exam, out=folder / "out", model=tiny_model, hold=5).studies[0].folder


@pytest.fixture
def study(held_study, tmp_path):
    return villus.open_study(shutil.copytree(held_study.parent, tmp_path / "out") / held_study.name)


def test_what_has_been_seen_adds_up_for_each_reader_and_is_no_edit(study):
    rng, seen = np.random.default_rng(0), np.zeros(30, bool)
    for _ in range(8):
        ranges = [(start, start + int(rng.integers(7))) for start in rng.integers(140, size=2).tolist()]
        for start, end in ranges:
            seen[start // 5 : end // 5 + 1] = True
        assert mark_viewed(study, ranges).images(study).tolist() == seen.tolist()
    mark_viewed(study, [], at=77)
    again = villus.open_study(study.folder)
    assert (viewed(again).images(again).tolist(), viewed(again).frame) == (seen.tolist(), 77)
    assert (history(again), again.revision) == ([], study.revision)
    assert viewed(villus.open_study(study.folder, reader="Reader B")).ranges == ()
    with pytest.raises(villus.StudyError, match="0 to 149"):
        mark_viewed(study, [(140, 150)])


def test_a_frame_and_a_range_are_saved_with_each_image_once(study, tmp_path):
    save_frame(study, 102, tmp_path / "frame.png")
    with study.open_exam() as exam, Image.open(tmp_path / "frame.png") as saved:
        assert saved.format == "PNG" and np.array_equal(saved, exam.picture(100))
    assert save_clip(study, 87, 111, tmp_path / "clip.mp4") == 0
    with av.open(tmp_path / "clip.mp4") as clip:
        blues = [frame.to_ndarray(format="rgb24")[30:60, 30:60, 2].mean() for frame in clip.decode(video=0)]
    assert [blue > 60 for blue in blues] == [False] * 3 + [True] * 3


def test_saving_refuses_a_wrong_range_and_never_touches_the_exam(study, held_study, tmp_path):
    with pytest.raises(villus.StudyError, match="0 to 149"):
        save_clip(study, 20, 10, tmp_path / "clip.mp4")
    with pytest.raises(villus.StudyError, match="the exam itself"):
        save_clip(study, 10, 20, held_study.parents[1] / "exam.mp4")
    assert not (tmp_path / "clip.mp4").exists()


@pytest.mark.parametrize("given", ["new", "new/site1", "new/site2/b"])
def test_one_path_finds_every_exam_of_a_moved_folder(tiny_model, tmp_path, given):
    places = ("site1/a", "site2/b", "site2/c")
    for site in ("site1", "site2"):
        (tmp_path / "old" / site).mkdir(parents=True)
    for seed, place in enumerate(places):
        exam = write_folder(tmp_path / "old" / place, paint([Shot()] * 4, seed))
        villus.analyze(exam, out=tmp_path / "out", model=tiny_model)
    (tmp_path / "old").rename(tmp_path / "new")
    shutil.rmtree(tmp_path / "new/site2/c")
    write_folder(tmp_path / "new/site2/c", paint([Shot()] * 5))  # Another exam, under the old name.
    pointed = point_all_to(tmp_path / "out", tmp_path / given)
    assert [[folder.name for folder in some] for some in (pointed.found, pointed.missing)] == [
        ["a", "b"],
        ["c"],
    ]
    with villus.open_study(tmp_path / "out/a").open_exam() as exam:
        assert exam.path == (tmp_path / "new/site1/a").resolve()
    assert point_all_to(tmp_path / "out", tmp_path / given).found == []
