"""`high` is earned by measurement. The exams are painted, so every true landmark is known."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from support.studies import Shot, drawn_exam, summary

import villus
from villus.evaluation.landmarks_figures import compare
from villus.evaluation.landmarks_measuring import measure_left_out
from villus.models import Head, load_model
from villus.models.record import LandmarkAccuracy
from villus.readings import LandmarkEdit
from villus.sections import FEWEST_EXAMS, Evidence, sections_for
from villus.sections.confidence import is_earned, reach_of
from villus.sections.result import bare_sections
from villus.studies import open_studies

PYLORUS, VALVE = "first_small_bowel", "first_colon"
EXAMS = range(FEWEST_EXAMS)


@pytest.fixture(scope="module")
def analysed(tmp_path_factory, tiny_model):
    """In exam n, the small bowel begins at 10 and the colon at 28 + n."""
    folder = tmp_path_factory.mktemp("clinic")
    for n in EXAMS:
        organs = ["stomach"] * 10 + ["small_bowel"] * (18 + n) + ["colon"] * 10
        drawn_exam(folder / "exams" / f"p{n}", list(map(Shot, organs)), seed=n)
    villus.analyze(sorted((folder / "exams").iterdir()), out=folder / "studies", model=tiny_model, fps=2)
    return folder / "studies"


@pytest.fixture
def studies(analysed, tmp_path):
    return shutil.copytree(analysed, tmp_path / "studies")


def truth(folder, exams=EXAMS, valve_off=()):
    lines = [f"p{n},10,{28 + n + 5 * (n in valve_off)}" for n in exams]
    (folder / "truth.csv").write_text("\n".join([f"exam,{PYLORUS},{VALVE}", *lines]))
    return folder / "truth.csv"


def marks(study):
    return [(mark["confidence"], mark["rough"]) for mark in summary(study)["landmarks"].values() if mark]


@pytest.fixture(scope="module")
def earned(analysed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("earned")
    return load_model(folder / villus.evaluate(analysed, truth(folder), out=folder).model)


def confidences(model, lengths=(0, 10, 25, 10), **evidence):
    sections = sections_for(model, Evidence(np.eye(4)[np.repeat(range(4), lengths)], **evidence))
    return [mark.confidence for mark in sections.landmarks.values() if mark]


def test_each_landmark_is_low_until_its_own_measurement_earns_high(studies, tmp_path, cli):
    assert marks(studies / "p0") == [("low", True)] * 2
    assert "at least 14 exams" in summary(studies / "p0")["made_by"]["confidence_calibrated_on"]
    for _ in range(2):
        run = cli("evaluate", studies, truth(tmp_path, valve_off=[3]), "--out", tmp_path / "out")
    assert "right in 14 of 14 left-out exams, which earns high" in run.out
    assert "right in 13 of 14 left-out exams, and stays low until it is right in 8 more" in run.out
    (model,) = (tmp_path / "out").glob("model-*")
    villus.rescore(studies / "p0", model=model)
    assert marks(studies / "p0") == [("high", False), ("low", False)]
    first, last = summary(studies / "p0")["landmarks"][VALVE]["interval"]
    assert (first, last) == (28 - 5, 28 + 5)


def test_thirteen_exams_and_a_copy_are_too_few(studies, tmp_path):
    shutil.rmtree(studies / "p13")
    shutil.copytree(studies / "p12", studies / "p13")
    result = villus.evaluate(studies, truth(tmp_path), out=tmp_path)
    assert "13 of 13" in result.measurement[0]
    assert confidences(load_model(tmp_path / result.model)) == ["low", "low"]


def test_without_a_table_the_truth_is_what_readers_settled(studies, tmp_path):
    with pytest.raises(villus.StudyError, match="has a confirmed landmark"):
        villus.evaluate(studies, out=tmp_path)
    villus.open_study(studies / "p1").edit(LandmarkEdit(name=VALVE, frame=29))
    villus.open_study(studies / "p2").edit(LandmarkEdit(name=VALVE, frame=None))
    result = villus.evaluate(studies, out=tmp_path)
    assert (list(result.landmarks), result.landmarks[VALVE].invented) == ([VALVE], 1)
    assert load_model(tmp_path / result.model).record.landmarks.landmarks == {
        VALVE: LandmarkAccuracy(exams=2, right=1)
    }


def test_teaching_earns_high_and_its_own_exams_cannot_earn_it_again(studies, tmp_path):
    for study in open_studies(studies):
        study.edit(LandmarkEdit(name=PYLORUS, frame=10))
        study.edit(LandmarkEdit(name=VALVE, frame=28 + int(study.name[1:])))
    model = villus.teach(studies, out=tmp_path / "taught", force=["organ"]).model
    assert confidences(model) == ["high", "high"]
    villus.rescore(studies / "p0", model=model)
    result = villus.evaluate(studies / "p0", out=tmp_path / "out")
    assert result.model is None
    assert "the model learnt from them" in result.warnings[0]


def test_only_left_out_probabilities_and_exams_count(studies, tiny_model):
    opened = [one.edit(LandmarkEdit(name=PYLORUS, frame=10)) for one in open_studies(studies)[:3]]
    base = replace(tiny_model, record=tiny_model.record.model_copy(update={"patients": ("P00",)}))
    late = [(one, np.insert(one.scores["organ"], [0] * 4, [0, 1, 0, 0], axis=0)[:-4]) for one in opened]
    measured = measure_left_out(base, base.tasks["organ"], base.heads["organ"], late)
    assert measured.landmarks == {PYLORUS: LandmarkAccuracy(exams=2, right=0)}


def test_a_measurement_lapses_with_the_organ_head_and_with_no_other(earned):
    def shifted(task):
        head = earned.heads[task]
        return replace(earned, heads=earned.heads | {task: Head(head.weight, head.bias + np.float32(0.01))})

    assert confidences(earned) == confidences(shifted("motility")) == ["high", "high"]
    assert confidences(shifted("organ")) == confidences(earned, second_look="other") == ["low", "low"]


def test_high_does_not_spread_to_what_was_not_measured(earned):
    assert confidences(earned, (8, 10, 25, 10)) == ["low", "high", "high"]
    assert confidences(earned, (0, 1000, 2500, 1000)) == ["low", "low"]
    assert confidences(earned, (0, 30, 75, 30), unfamiliar=np.arange(135) % 5 < 3) == ["low", "low"]


def test_high_takes_nine_in_ten_and_rules_out_eight():
    for exams in range(1, 70):
        for right in range(max(0, exams - 9), exams + 1):
            lower = binomtest(right, exams, alternative="greater").proportion_ci(0.95).low
            wanted = 10 * right >= 9 * exams and lower >= 0.8
            assert is_earned(LandmarkAccuracy(exams=exams, right=right)) == wanted


@pytest.mark.parametrize("exams", [9, 14, 40])
def test_a_measured_interval_holds_the_next_exam_nine_times_in_ten(exams):
    errors = (100 * np.random.default_rng(exams).standard_cauchy((3000, exams + 1))).astype(int)
    assert 0.885 < np.mean([abs(row[0]) <= reach_of(row[1:].tolist()) for row in errors]) < 0.95
    assert reach_of([0] * 8) is reach_of([None] * 5 + [0] * exams) is None


@pytest.mark.parametrize(
    ("images", "off", "step_s", "right"),
    [
        (57_600, 400, 0.5, True),
        (57_600, 401, np.nan, False),
        (57_600, 200, 2, False),
        (182, 8, np.nan, False),
    ],
)
def test_right_is_within_five_minutes_400_images_and_a_fiftieth(images, off, step_s, right):
    sections = bare_sections(np.where(np.arange(images) < 9 + off, 1, 2), method="")
    assert compare(sections, {PYLORUS: 9}, step_s * np.arange(images))[0].right == right


@pytest.mark.parametrize("stored", ["1/clinic/studies/S2", "2/studies/S1"])
def test_a_released_study_loses_its_unearned_high(stored, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "formats" / stored, tmp_path / "study")
    sections = villus.open_study(folder).computed.scores.sections
    assert {(mark.confidence, mark.rough) for mark in sections.landmarks.values() if mark} == {("low", True)}
    assert any(mark.clear for mark in sections.landmarks.values() if mark), (
        "The sample holds a high landmark."
    )
    assert "simulated" not in json.dumps(sections.model_dump())
