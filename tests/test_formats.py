"""What a released Villus stored must open, whole, for ever. Never edit the synthetic samples: add new ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from support.studies import Shot, paint, rows, summary

import villus
from villus.adding import ExamQueue
from villus.labels.reviews import review_labels
from villus.pipeline import refresh, refresh_cohort
from villus.studies import LandmarkEdit, readings_of, viewed
from villus.studies.roster import roster


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "formats" / "1", tmp_path / "1")


def test_a_version_1_study_opens_with_every_kind_of_edit(stored):
    study = villus.open_study(stored / "study")
    assert refresh(study) == []
    found, table = summary(study.folder), rows(study.folder / "frames.csv")
    assert (found["study"], found["frames"], found["edits"]) == ("S1", 60, 6)
    assert {
        name: mark and (mark["frame"], mark["confidence"]) for name, mark in found["landmarks"].items()
    } == {
        "first_stomach": None,
        "first_small_bowel": (17, "confirmed"),
        "first_colon": (47, "confirmed"),
    }
    assert found["landmarks_absent"] == {"first_stomach": "removed"}
    assert (table[30]["organ"], table[59]["time_s"], table[24]["findings_blood"][:4]) == (
        "stomach",
        "118.0",
        "0.99",
    )
    assert next((one["verdict"], one["comment"]) for one in found["episodes"] if one["start"] == 24) == (
        "accepted",
        "für später",
    )
    assert review_labels(study)["worm"].values[:, 0].tolist()[39:43] == [-1, 1, 1, -1]
    assert (study.features().shape, study.track.shape, study.given.columns) == (
        (60, 6),
        (60, 2),
        {"age": "61"},
    )


def test_a_version_1_model_and_label_table_give_the_same_scores(stored):
    table = villus.read_labels(stored / "labels.csv")
    assert (list(table.split), table.tasks["findings"].values.tolist()) == (
        ["train", "val"],
        [[1, 1], [0, 0]],
    )
    scored = villus.classify(table.files(), model=stored / "model")
    assert scored.labels("organ") == ["small_bowel", "colon"]
    assert scored.scores["findings"][0, 0] == pytest.approx(
        villus.open_study(stored / "study").scores["findings"][24, 0], abs=1e-3
    )
    assert (
        villus.rescore(stored / "study", model=stored / "model")[0].sections.landmarks["first_colon"].image
        == 47
    )


@pytest.fixture
def clinic(stored, monkeypatch):
    """A cohort of format 1 that has moved, with its exams, a taught model, a failure and a study by villus-1."""
    monkeypatch.chdir(stored / "clinic")
    return Path("studies").resolve()


def answers(study):
    """What a summary of format 1 said, but for what made it."""
    found = summary(study)
    found["clock"] = {key: found["clock"][key] for key in ("basis", "duration_s")}
    for mark in filter(None, found["landmarks"].values()):
        mark.pop("rough", None), mark.pop("clear", None)
    measures = found["measures"]
    measures.pop("lumen_measured", None)
    for stretch in (
        measures["exam"],
        *measures["sections"].values(),
        *(measures["small_bowel_thirds"] or ()),
    ):
        for key in ("lumen_size", "contraction_s", "occlusive", "in_runs", "periods"):
            stretch.pop(key, None)
    keys = ("study", "frames", "complete", "landmarks", "transits", "clock", "sections", "measures", "edits")
    return {key: found[key] for key in keys} | {"model": found["made_by"]["model_hash"]}


def test_a_version_1_cohort_gives_the_answers_that_it_gave(clinic):
    before, table = (
        {name: answers(clinic / name) for name in ("S1", "S2", "Poe")},
        rows(clinic / "cohort.csv"),
    )
    stored_files = {
        path: path.read_bytes() for name in ("study.json", "edits.jsonl") for path in clinic.glob(f"*/{name}")
    }
    refresh_cohort(clinic)
    for mark in filter(None, before["S2"]["landmarks"].values()):  # Only an unearned `high` changes.
        mark["confidence"] = "low"
    before["S2"]["transits"]["gastric"]["provisional"] = True
    before["S2"]["transits"]["small_bowel"] |= {"status": "provisional", "provisional": True}
    assert {name: answers(clinic / name) for name in before} == before
    for old, new in zip(table, rows(clinic / "cohort.csv"), strict=True):
        del old["warnings"]
        old = {
            key: one for key, one in old.items() if not key.endswith(("confidence", "provisional", "status"))
        }
        assert "high" not in new.values()
        assert old.items() <= new.items()
    assert [
        (one["study"], one["label"], one["frame"], one["comment"]) for one in rows(clinic / "findings.csv")
    ] == [
        ("Poe", "polyp", "3", ""),
        ("S1", "stenosis", "30", ""),
        ("S1", "blood", "41", "oozing"),
    ]
    assert openpyxl.load_workbook(clinic / "cohort.xlsx")["Failed"]["A2"].value == "Moe"
    assert all(path.read_bytes() == content for path, content in stored_files.items())


def test_a_version_1_study_keeps_all_it_was_given_when_analysed_again(clinic):
    before = {name: answers(clinic / name) for name in ("S1", "S2")}
    track = villus.open_study(clinic / "S2").track
    for skipped in (False, True):
        result = villus.analyze(["exams/Doe.mp4", "exams/Roe.mp4"], out=clinic)
        assert [(one.folder.name, one.skipped) for one in result.studies] == [
            ("S1", skipped),
            ("S2", skipped),
        ]
    for name, old in before.items():
        new = answers(clinic / name)
        assert [new[key] for key in ("study", "clock", "edits", "model")] == [
            old[key] for key in ("study", "clock", "edits", "model")
        ]
        assert json.loads((clinic / name / "study.json").read_bytes())["format_version"] == 5
    assert answers(clinic / "S1")["landmarks"]["first_colon"] == before["S1"]["landmarks"]["first_colon"]
    assert summary(clinic / "S2")["clock"]["start_s"] == 36_000
    second = villus.open_study(clinic / "S2")
    assert (second.given.hold, second.given.columns) == (1, {"age": "47"})
    assert second.track == pytest.approx(track, abs=1e-6)


def test_a_version_1_taught_model_is_found_after_a_move_and_new_edits_join_the_old(clinic):
    study = villus.open_study(clinic / "S1").edit(LandmarkEdit(name="first_colon", frame=71))
    assert ({entry.reader for entry in study.edits.entries}, len(study.reading.findings)) == ({"Reader 1"}, 2)
    taught = villus.teach([clinic / "S1", clinic / "S2"], out="second")
    assert "stenosis" in taught.model.tasks["findings"].classes
    assert taught.model.record.made_by["started_from"] == study.model_used.hash
    (rescored,) = villus.rescore(clinic / "S2", model=taught.model)
    assert (rescored.given.timestamps.seconds[1], rescored.given.study_id) == (36_030, "S2")


def test_a_study_that_villus_1_scored_opens_and_says_how_to_get_heat_maps_back(clinic):
    study = villus.open_study(clinic / "Poe")
    with pytest.raises(
        villus.StudyError, match="Analysing the exam again brings back heat maps and teaching"
    ):
        study.model()
    study = villus.analyze("exams/Poe.mp4", out=clinic).studies[0].open()
    assert (study.name, study.model().hash, study.given.fps) == ("Poe", villus.load_model().hash, 2)
    assert [one.frame for one in study.reading.findings] == [3]


def test_edits_that_a_takeover_stranded_in_version_1_return_to_their_exam(clinic):
    (result,) = villus.analyze("first-Poe.mp4", out=clinic).studies
    mark = result.summary.landmarks["first_colon"]
    assert (result.folder.name, mark.frame, mark.confidence) == ("first-Poe", 66, "confirmed")


def test_a_reviewed_study_whose_frames_are_now_numbered_differently_is_left_alone(clinic):
    manifest = json.loads((clinic / "S1" / "study.json").read_bytes())
    manifest["scan"]["source_frames"] *= 2  # As format 1 counted a field-coded video.
    (clinic / "S1" / "study.json").write_text(json.dumps(manifest))
    with pytest.raises(villus.StudyError, match="would land on other frames"):
        villus.analyze("exams/Doe.mp4", out=clinic)
    assert json.loads((clinic / "S1" / "study.json").read_bytes()) == manifest
    assert len(villus.open_study(clinic / "S1").reading.findings) == 2


def test_a_second_sheet_adds_to_a_version_1_studys_columns(clinic):
    Path("outcomes.csv").write_text("exam,outcome\nDoe,well\n")
    study = villus.analyze("exams/Doe.mp4", out=clinic, sheet="outcomes.csv").studies[0].open()
    assert study.given.columns == {"age": "61", "outcome": "well"}


def test_a_damaged_version_1_study_keeps_its_row_and_edits(clinic, tiny_model):
    source = json.loads((clinic / "S1" / "source.json").read_bytes())
    (clinic / "S1" / "source.json").write_text(
        json.dumps(source | {"exam": str(Path("exams/Doe.mp4").resolve())})
    )
    (clinic / "S1" / "study.json").write_text("{")
    Path("exams/Doe.mp4").rename("Doe.mp4")
    other = villus.analyze(
        shutil.copy("first-Poe.mp4", "exams/Doe.mp4"), out=clinic, model=tiny_model
    ).studies[0]
    assert (other.folder.name, other.open().given.columns) == ("Doe", {})
    study = villus.analyze("Doe.mp4", out=clinic, model=tiny_model).studies[0].open()
    assert (study.given.study_id, study.given.fps, study.given.columns) == ("S1", 2, {"age": "61"})
    assert len(study.reading.findings) == 2


def test_a_version_2_study_opens_with_every_kind_of_edit(tmp_path):
    cohort = shutil.copytree(Path(__file__).parent / "formats" / "2" / "studies", tmp_path / "studies")
    before = answers(cohort / "S1")
    assert refresh_cohort(cohort, create=True) == []
    assert answers(cohort / "S1") == before
    study = villus.open_study(cohort / "S1")
    assert [(one.reader, one.label, one.comment) for each in readings_of(study) for one in each.findings] == [
        ("Dr A", "angiectasia", "für später"),
        ("Dr B", "stenosis", ""),
    ]
    assert [one["reader"] for one in summary(study.folder)["findings"]] == ["Dr A"]
    assert (study.model().record.name, study.given.columns, study.track.shape) == (
        "tiny",
        {"age": "61"},
        (90, 2),
    )


def test_a_version_2_study_keeps_its_second_looks_without_its_exam(tmp_path):
    cohort = shutil.copytree(Path(__file__).parent / "formats" / "2" / "looks", tmp_path / "studies")
    keys = ("start", "end", "probability", "box")
    before = [[one[key] for key in keys] for one in summary(cohort / "e")["episodes"]]
    assert [one[0] for one in before] == [30, 10]
    villus.rescore(cohort, model=villus.open_study(cohort / "e").model())
    assert [[one[key] for key in keys] for one in summary(cohort / "e")["episodes"]] == before


def test_a_version_3_study_opens_signed_with_its_taught_model(tmp_path):
    cohort = shutil.copytree(Path(__file__).parent / "formats" / "3" / "studies", tmp_path / "studies")
    before = summary(cohort / "e")
    (cohort / "e" / "summary.json").unlink()
    assert refresh_cohort(cohort, create=True) == []
    study, after = villus.open_study(cohort / "e"), summary(cohort / "e")
    for key in ("landmarks", "transits", "episodes", "findings", "report"):
        assert after[key] == before[key]
    assert (study.signed, after["report"]["lewis_score"], viewed(study).frame) == (True, 135, 49)
    assert [(one["label"], one["size_mm"]) for one in after["findings"]] == [
        ("angiectasia", None),
        ("ulcer", 5),
    ]
    assert villus.teach(cohort, out=tmp_path / "again", tasks=["tapeworm"]).model.record.looks_at_organs


def test_a_version_4_study_opens_with_its_consensus_queue_and_wrapped_model(tmp_path):
    cohort = shutil.copytree(Path(__file__).parent / "formats" / "4" / "studies", tmp_path / "studies")
    before = summary(cohort / "e")
    (cohort / "e" / "summary.json").unlink()
    assert refresh_cohort(cohort, create=True) == []
    study, after = villus.open_study(cohort / "e"), summary(cohort / "e")
    for key in ("landmarks", "transits", "episodes", "findings", "report", "answers"):
        assert after[key] == before[key]
    assert (study.signed, after["answers"], study.scan.lines.shape) == (True, "consensus", (300, 48, 3))
    assert [(one.reader, one.signed, one.unaided, one.active_minutes) for one in readings_of(study)] == [
        ("Reader A", True, False, 1.5),
        ("Reader B", True, True, None),
        ("Consensus", True, False, None),
    ]
    assert [frame for frame in after["measures"]["contractions"] if frame > 130] == [163]
    assert [entry.name for entry in ExamQueue(cohort).entries()] == ["S002"]
    assert [(one.name, one.blind) for one in roster(cohort)] == [("Reader B", True), ("Reader A", False)]
    views = np.stack(list(paint([Shot("stomach"), Shot("colon")])))
    assert villus.classify(views, model=study.model()).labels("organ") == ["stomach", "colon"]


def test_a_version_5_study_keeps_the_weight_of_its_second_looks(tmp_path):
    cohort = shutil.copytree(Path(__file__).parent / "formats" / "5" / "studies", tmp_path / "studies")
    before = summary(cohort / "e")["episodes"]
    (cohort / "e" / "summary.json").unlink()
    assert refresh_cohort(cohort, create=True) == []
    assert summary(cohort / "e")["episodes"] == before
    assert [(one["start"], one["probability"]) for one in before] == [(30, 0.9937), (10, 0.8683)]
