import shutil

import pytest
from support.studies import Shot, drawn_exam, rows, summary

import villus
from villus.studies import LabelEdit, LandmarkEdit

# In this clinic the small bowel has the colour that the model takes for the stomach, with another green.
CLINIC = [Shot("stomach", "wall")] * 40 + [Shot("stomach", "clear_blob")] * 80


@pytest.fixture
def cohort(tiny_model, tmp_path):
    shots = [*CLINIC[:60], *[Shot("stomach", "clear_blob", lesion=True)] * 6, *CLINIC[66:]]
    for seed in range(3):
        drawn_exam(tmp_path / "exams" / f"e{seed}", shots, seed)
    return [
        study.open()
        for study in villus.analyze(tmp_path / "exams", out=tmp_path / "out", model=tiny_model).studies
    ]


def test_confirmed_landmarks_correct_the_organ_head_without_the_exams(cli, cohort, standard_exam, tmp_path):
    for study in cohort[:2]:
        study.edit(LandmarkEdit(name="first_small_bowel", frame=40))
    assert summary(cohort[2].folder)["landmarks"]["first_small_bowel"] is None
    shutil.rmtree(tmp_path / "exams")
    run = cli("teach", tmp_path / "out", "--out", tmp_path / "taught", "--apply")
    assert run.code == 0, run.err
    assert "new 1.000 (1.00 to 1.00), old 0.500" in run.out
    assert "e2, frame" in run.out
    assert summary(cohort[2].folder)["landmarks"]["first_small_bowel"]["frame"] == 40
    assert summary(cohort[0].folder)["landmarks"]["first_small_bowel"]["confidence"] == "confirmed"
    assert {row["model"] for row in rows(tmp_path / "out" / "cohort.csv")} == {"taught"}

    scored = villus.classify([standard_exam / "5.png", standard_exam / "290.png"], model=tmp_path / "taught")
    assert scored.labels("organ")[1] == "colon", "the labels show no colon, and it is not forgotten"
    assert scored.labels("motility") == ["clear_blob"] * 2


def test_a_new_event_is_learnt_from_a_few_frames_that_show_it(cohort, tmp_path):
    cohort[0].edit(LabelEdit(task="worm", label="worm", start=60, end=63))
    taught = villus.teach(tmp_path / "out", out=tmp_path / "taught")
    assert taught.tasks["worm"].new is None
    villus.rescore(tmp_path / "out", model=taught.model)
    (episode,) = [one for one in summary(cohort[1].folder)["episodes"] if one["label"] == "worm"]
    assert 60 <= episode["start"] <= episode["end"] <= 65
    assert "worm_worm" in rows(cohort[1].folder / "frames.csv")[0]


def test_teaching_from_a_table_then_analysing_decodes_nothing(cohort, tmp_path, monkeypatch):
    lines = [
        f"exams/e{exam}/{image}.png,p{exam},{'early' if image < 40 else 'late'}"
        for exam in range(3)
        for image in range(0, 120, 8)
    ]
    (tmp_path / "t.csv").write_text("path,group,phase\n" + "\n".join(lines))
    taught = villus.teach(tmp_path / "t.csv", out=tmp_path / "taught", model=cohort[0].model())
    assert (taught.tasks["phase"].new.value, taught.tasks["phase"].old) == (1, None)
    monkeypatch.delattr("villus.exams.Exam.scan")
    villus.analyze(tmp_path / "exams", out=tmp_path / "out", model=taught.model)
    assert float(rows(cohort[0].folder / "frames.csv")[3]["phase_early"]) > 0.5


def test_reviewed_studies_export_only_what_the_reader_settled(cohort, tmp_path):
    cohort[0].edit(LandmarkEdit(name="first_small_bowel", frame=40))
    cohort[1].edit(LabelEdit(task="findings", label="polyp", start=7, end=8))
    made = villus.make_labels("studies", tmp_path / "out", out=tmp_path / "labels.csv")
    table = [(row["group"], row["organ"], row["findings"]) for row in rows(made.path)]
    assert (
        table == [("e0", "stomach", "")] * 40 + [("e0", "small_bowel", "")] * 80 + [("e1", "", "polyp")] * 2
    )
    assert len(villus.read_labels(made.path)) == 122


def test_nothing_to_learn_and_foreign_features_are_refused(cli, cohort, tmp_path):
    assert "no labels" in cli("teach", tmp_path / "out", "--out", tmp_path / "m").err
    assert (
        "another trunk" in cli("teach", tmp_path / "out", "--out", tmp_path / "m", "--model", "bundled").err
    )
    assert "another trunk" in cli("rescore", tmp_path / "out", "--model", "bundled").err
