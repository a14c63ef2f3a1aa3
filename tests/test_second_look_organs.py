"""The second look's say on the organs, with a hand-made one that takes blue images for small bowel."""

import numpy as np
import pytest
from PIL import Image
from support.looks import with_second_look
from support.studies import Shot, paint

import villus
from villus.models import Task
from villus.sections import OrganLooks, no_sections, organ_candidates
from villus.studies import LandmarkEdit
from villus.vocabulary import ORGANS


@pytest.fixture(scope="module")
def model(tiny_model, tmp_path_factory):
    return with_second_look(tiny_model, tmp_path_factory.mktemp("organs") / "looking", organs=ORGANS)


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    """The pylorus is at 30. To the first pass, the next 20 images are still stomach."""
    shots = (
        [Shot("stomach")] * 30 + [Shot("stomach", lesion=True)] * 20 + [Shot()] * 60 + [Shot("colon")] * 30
    )
    folder = tmp_path_factory.mktemp("exam") / "e"
    folder.mkdir()
    for image, pixels in enumerate(paint(shots)):
        Image.fromarray(pixels).save(folder / f"{image}.png", compress_level=1)
    return folder


def landmarks(study):
    return [study.sections.landmarks[name].image for name in ("first_small_bowel", "first_colon")]


def test_it_moves_a_landmark_and_no_later_command_loses_that(exam, model, tiny_model, tmp_path):
    def analysed(**options):
        return villus.analyze(exam, out=tmp_path, **options).studies[0]

    assert landmarks(analysed(model=model, quick=True).open()) == [50, 110]
    looked = analysed()
    assert landmarks(looked.open()) == [30, 110]
    assert looked.summary.landmarks["first_small_bowel"].frame == 30
    assert looked.summary.second_looks < 70
    assert analysed().skipped
    assert landmarks(analysed(quick=True, fps=2).open()) == [30, 110]
    assert landmarks(villus.rescore(looked.folder, model=model)[0]) == [30, 110]
    assert landmarks(villus.rescore(looked.folder, model=tiny_model)[0]) == [50, 110]


def test_evaluate_judges_the_landmarks_that_the_reader_was_shown(exam, model, tmp_path):
    study = villus.analyze(exam, out=tmp_path / "studies", model=model).studies[0].open()
    study.edit(LandmarkEdit(name="first_small_bowel", frame=30))
    result = villus.evaluate(tmp_path / "studies", out=tmp_path / "evaluation")
    measured = villus.load_model(tmp_path / "evaluation" / result.model).record.landmarks
    assert (measured.basis, measured.landmarks["first_small_bowel"].right) == (study.sections.basis, 1)
    quick = villus.analyze(exam, out=tmp_path / "quick", model=model, quick=True).studies[0].open()
    assert quick.sections.basis != measured.basis


def test_a_still_gets_it_too(exam, model):
    stills = [exam / "10.png", exam / "40.png"]
    assert villus.classify(stills, model=model).labels("organ") == ["stomach", "small_bowel"]
    assert villus.classify(stills, model=model, quick=True).labels("organ") == ["stomach", "stomach"]


@pytest.mark.parametrize("seed", range(20))
def test_a_few_looks_speak_for_the_scenes_like_them_and_lost_images_stay_lost(seed):
    rng = np.random.default_rng(seed)
    images = int(rng.integers(1500, 9000))
    scene, lost = rng.integers(0, 2, images), rng.random(images) < 0.05
    features = np.float32([[9, 0], [0, 9]])[scene] + rng.normal(size=(images, 2))
    first = np.full((images, 2), 0.5, np.float32)
    features[lost], first[lost] = np.nan, np.nan
    sample = organ_candidates(no_sections(images), ~lost)
    assert len(sample) == 24
    assert not lost[sample].any()
    looks = OrganLooks(sample, 4 * np.eye(2, dtype=np.float32)[scene[sample]], "")
    organ = looks.applied_to(Task(classes=("stomach", "colon")), first, features)
    assert (np.isnan(organ[:, 0]) == lost).all()
    assert (organ.argmax(axis=1) == scene)[~lost].mean() > 0.9


def test_a_look_says_nothing_of_unlike_scenes_and_brings_no_lean_to_the_decoder():
    features = np.float32([[1, 0]] * 50 + [[-1, 0]] * 50)
    task = Task(classes=("stomach", "colon"), decoder_shifts=(np.log(9), 0))
    first = np.float32([[0.9, 0.1]] * 100)  # To the decoder, undecided.
    undecided = OrganLooks(np.array([10]), np.zeros((1, 2), np.float32), "")
    assert np.allclose(undecided.applied_to(task, first, features), first)
    organ = OrganLooks(np.array([10]), np.float32([[0, 12]]), "").applied_to(task, first, features)
    assert organ[:50, 1].min() > 0.9
    assert np.allclose(organ[50:], first[50:], atol=0.01)
