"""Teaching, with the colour reader. A clinic's exams differ from those that it remembers in their green."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.looks import SPOT, spotted_exam, with_second_look
from support.studies import Shot, drawn_exam, rows, standard_shots, summary

import villus
from villus.labels import Labels, LabelTable
from villus.models import log_odds, save_model
from villus.models.record import MEMORY_FILE
from villus.studies import LabelEdit, LandmarkEdit, NewFindingEdit, SignEdit, undo
from villus.studies.episodes import Listing
from villus.teaching.memory import Memory, remember, with_memory

# In this clinic the small bowel has the red that the model takes for the stomach. Of the two runs that
# pass for blood, that at 60 is blood, and that at 90 is bubbles.
CLINIC = [Shot("stomach", "wall")] * 40 + [Shot("stomach", "undefined")] * 80
CLINIC[60:66] = [Shot("stomach", "undefined", lesion=True)] * 6
CLINIC[90:94] = [Shot("stomach", "wall", lesion=True)] * 4
WORM = LabelEdit(task="worm", label="worm", start=60, end=63)
PYLORUS = LandmarkEdit(name="first_small_bowel", frame=40)
NO_COLON = LandmarkEdit(name="first_colon", frame=None)


@pytest.fixture(scope="module")
def model(tiny_model, standard_exam, tmp_path_factory):
    folder = tmp_path_factory.mktemp("remembering")
    lines = [
        f"{standard_exam}/{image}.png,p,{shot.organ},{'blood' if shot.lesion else 'none'}"
        for image, shot in enumerate(standard_shots())
    ]
    (folder / "t.csv").write_text("\n".join(["path,group,organ,findings", *lines]))
    return with_memory(tiny_model, villus.read_labels(folder / "t.csv"), folder / "tiny")


@pytest.fixture(scope="module")
def analysed(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    for seed in range(4):
        drawn_exam(folder / "exams" / f"e{seed}", CLINIC, seed)
    villus.analyze(folder / "exams", out=folder / "out", model=model)
    (folder / "exams").rename(folder / "away")  # Teaching needs no exam, and reports draw no pictures.
    return folder


@pytest.fixture
def out(analysed, tmp_path):
    return shutil.copytree(analysed / "out", tmp_path / "out")


@pytest.fixture
def studies(out):
    return [villus.open_study(out / f"e{seed}") for seed in range(4)]


def listed(study, label):
    return [one for one in Listing(study.reopen()).episodes() if one.label == label and one.images]


def same_head(one, other, task):
    return (
        np.array_equal(one.heads[task].weight, other.heads[task].weight)
        and one.tasks[task] == other.tasks[task]
    )


def test_confirmed_landmarks_correct_the_organs_and_the_move_is_shown_first(
    cli, out, studies, standard_exam, tmp_path
):
    for study in studies[:3]:
        study.edit(PYLORUS).edit(NO_COLON)
    before = (out / "e3" / "study.json").read_bytes()
    run = cli("teach", out, "--out", tmp_path / "taught")
    assert run.code == 0, run.err
    assert "first small-bowel image: absent, then frame 40" in run.out
    assert "old 0.500" in run.out and "e3, frame" in run.out
    assert (out / "e3" / "study.json").read_bytes() == before

    assert cli("rescore", out, "--model", tmp_path / "taught").code == 0
    assert summary(out / "e3")["landmarks"]["first_small_bowel"]["frame"] == 40
    assert summary(out / "e0")["landmarks"]["first_small_bowel"]["confidence"] == "confirmed"
    assert {row["model"] for row in rows(out / "cohort.csv")} == {"taught"}
    taught = villus.load_model(tmp_path / "taught")
    assert taught.record.landmarks.landmarks["first_small_bowel"].exams <= 3
    scored = villus.classify([standard_exam / f"{image}.png" for image in (5, 50, 150, 290)], model=taught)
    assert scored.labels("organ") == ["entrance", "stomach", "small_bowel", "colon"], (
        "what it remembers stays"
    )


def test_one_pylorus_beside_a_new_event_changes_only_the_event(model, out, studies, tmp_path):
    studies[0].edit(PYLORUS).edit(WORM)
    taught = villus.teach(out, out=tmp_path / "a")
    assert {task: one.outcome for task, one in taught.tasks.items()} == {
        "organ": "unchecked",
        "worm": "taught",
    }
    assert all(same_head(taught.model, model, task) for task in model.tasks)
    changes = villus.preview(out, model=taught.model)
    assert {episode.label for one in changes for episode in one.gained} == {"worm"}
    assert not any(one.lost or one.moved for one in changes)

    villus.rescore(out, model=taught.model)
    assert [one.model_dump(exclude={"rank"}) for one in listed(studies[1], "worm")] == [
        one.model_dump(exclude={"rank"}) for one in changes[1].gained
    ]
    assert [60 <= one.start <= one.end <= 65 for one in listed(studies[1], "worm")] == [True]
    assert "worm_worm" in rows(out / "e1" / "frames.csv")[0]
    organs = villus.teach(out, out=tmp_path / "b", tasks=["Organ"]).model
    assert same_head(organs, taught.model, "worm") and not same_head(organs, model, "organ")


@pytest.mark.parametrize("remembers", [True, False])
def test_verdicts_lower_false_alarms_and_leave_real_lesions(
    model, tiny_model, out, studies, standard_exam, tmp_path, remembers
):
    """The colour reader of the other tests has no remembered frames, like the models of earlier releases."""
    for study in studies[:3]:
        for episode in listed(study, "blood"):
            study = study.edit(episode.judged("accepted" if episode.start == 60 else "rejected"))
    taught = villus.teach(out, out=tmp_path / "taught", model=model if remembers else tiny_model).model
    old, new = (one.heads["findings"].logits(studies[3].features()) for one in (model, taught))
    assert (new - old)[90:94, 0].max() < min(0, (new - old)[60:66, 0].min())
    assert np.array_equal(new[:, 1], old[:, 1]), "nothing was said of polyps"
    lesions = [standard_exam / f"{image}.png" for image in (*range(120, 125), 190, 191)]
    assert set(villus.classify(lesions, model=taught).labels("findings")) == {"blood"}


def test_wrong_labels_by_the_hundred_cannot_make_it_forget_a_lesion(out, studies, standard_exam, tmp_path):
    for study in studies:
        study.edit(LabelEdit(task="findings", label="none", start=0, end=119))
    taught = villus.teach(out, out=tmp_path / "taught").model
    assert villus.classify(standard_exam / "122.png", model=taught).labels("findings") == ["blood"]


def test_an_undone_label_goes_and_teaching_twice_adds_nothing(model, out, studies, tmp_path):
    study = studies[0].edit(WORM)
    worm, right = study.last_edit.id, villus.teach(out, out=tmp_path / "a").model
    study = study.edit(LabelEdit(task="findings", label="none", start=60, end=65))
    wrong = villus.teach(out, out=tmp_path / "b").model
    assert not same_head(wrong, model, "findings")
    villus.rescore(out, model=wrong)
    again = villus.teach(out, out=tmp_path / "c").model
    assert all(same_head(again, wrong, task) for task in wrong.tasks)

    study = undo(study, study.last_edit.id)
    mended = villus.teach(out, out=tmp_path / "d")
    assert mended.tasks["findings"].outcome == "no_labels"
    assert all(same_head(mended.model, right, task) for task in right.tasks)
    undo(study, worm)
    shutil.rmtree(next(out.glob("models/tiny*")))
    assert villus.teach(out, out=tmp_path / "e").model.tasks == model.tasks


@pytest.mark.parametrize(("patient", "forgets"), [("e0", True), ("elsewhere", False)])
def test_what_an_earlier_villus_taught_goes_if_its_labels_are_all_here(
    model, out, studies, tmp_path, patient, forgets
):
    made_by = {"started_from": model.hash, "taught": ["findings"]}
    record = model.record.model_copy(update={"name": "old", "patients": (patient,), "made_by": made_by})
    damaged = replace(model.heads["findings"], weight=model.heads["findings"].weight / 2)
    files = {"trunk.onnx": model.folder / "trunk.onnx"}
    old = save_model(tmp_path / "old", record, model.heads | {"findings": damaged}, files, model.familiarity)
    villus.rescore(out / "e0", model=old)
    studies[0].edit(WORM)
    taught = villus.teach(out / "e0", out=tmp_path / "taught")
    assert same_head(taught.model, model if forgets else old, "findings")
    assert any("earlier Villus" in one for one in taught.warnings) != forgets


def test_labels_from_exams_that_are_elsewhere_still_count(out, studies, tmp_path):
    studies[0].edit(WORM)
    first = villus.teach(out / "e0", out=tmp_path / "a").model
    studies[1].edit(LabelEdit(task="worm", label="none", start=0, end=30))
    second = villus.teach(out / "e1", out=tmp_path / "b", model=first)
    assert (second.tasks["worm"].exams, second.tasks["worm"].labelled) == (2, 35)
    assert second.model.heads["worm"].probabilities(studies[2].features()[[10, 62]]).round().tolist() == [
        [0],
        [1],
    ]
    assert second.model.record.patients == ("e0", "e1")


def test_a_head_that_is_worse_on_left_out_exams_is_used_only_on_request(cli, model, out, studies, tmp_path):
    """Each exam's reader says the opposite of the other's, and agrees with the model on the rest."""
    for study, label in zip(studies, ("wrinkles", "wall"), strict=False):
        study.edit(LabelEdit(task="motility", label=label, start=0, end=39))
    run = cli("teach", out, "--out", tmp_path / "a", "--apply")
    assert "'motility' is left untaught: its mean recall" in run.err and "--force motility" in run.err
    assert same_head(studies[0].reopen().model(), model, "motility")
    assert "taught as asked" in cli("teach", out, "--out", tmp_path / "b", "--force", "motility").err
    assert not same_head(villus.load_model(tmp_path / "b"), model, "motility")


def test_none_of_these_counts_in_every_exam_and_one_bad_task_stops_no_other(out, studies, tmp_path):
    studies[0].edit(WORM).edit(LabelEdit(task="seed", label="seed", start=3, end=3, present=False))
    studies[1].edit(LabelEdit(task="worm", label="none", start=90, end=99))
    studies[2].edit(NewFindingEdit(label="varix", frame=7)).edit(NewFindingEdit(label="blood", frame=62))
    taught = villus.teach(out, out=tmp_path / "taught")
    tasks = taught.tasks
    assert "varix" in tasks["findings"].note and taught.model.tasks["findings"].classes == ("blood", "polyp")
    assert (tasks["worm"].outcome, tasks["worm"].exams, tasks["worm"].labelled) == ("taught", 2, 14)
    assert tasks["seed"].outcome == "unteachable" and "nothing to tell apart" in tasks["seed"].note


def test_a_signed_study_is_left_alone_and_new_exams_still_get_the_model(
    cli, analysed, out, studies, tmp_path
):
    studies[0].edit(WORM)
    for study in studies:
        study.reopen().edit(villus.studies.FormEdit(conclusion="Normal.")).edit(SignEdit(name="Reader A"))
    before = (out / "e0" / "study.json").read_bytes()
    assert (
        "Signed, so left as they are: e0, e1, e2, e3"
        in cli("teach", out, "--out", tmp_path / "m", "--apply").out
    )
    assert (out / "e0" / "study.json").read_bytes() == before and studies[0].reopen().signed
    (new,) = villus.analyze(drawn_exam(tmp_path / "new", CLINIC[40:80], 9), out=out).studies
    assert new.summary.made_by["model"] == "m"


def test_an_event_is_renamed_and_deleted_in_every_reading_and_in_the_model(cli, out, studies, tmp_path):
    studies[0].edit(WORM)
    villus.open_study(out / "e1", reader="B").edit(WORM)
    assert cli("teach", out, "--out", tmp_path / "m", "--apply").code == 0
    for arguments, words in (
        (("findings", "--delete"), "no event of your own. These studies have: worm"),
        (("worm", "--rename", "organ"), "is taken"),
        (("worm", "--rename", "?"), "A name needs"),
        (("worm",), "either --rename"),
    ):
        assert words in cli("event", out, *arguments).err
    assert (
        "Renamed to tape_worm in the labels of 2 exams"
        in cli("event", out, "Worm", "--rename", "Tape worm").out
    )
    assert {(one["task"], one["label"]) for one in summary(out / "e2")["episodes"]} == {
        ("findings", "blood"),
        ("tape_worm", "tape_worm"),
    }
    assert list(villus.teach(out, out=tmp_path / "again").tasks) == ["tape_worm"]
    assert "tape_worm" not in villus.delete_event(out, "tape worm").model.tasks
    assert not any(reading.labels for study in studies for reading in study.reopen().readings.values())
    assert "no labels" in cli("teach", out, "--out", tmp_path / "last").err


def test_an_event_that_only_the_second_look_sees_is_learnt_on_its_features(tiny_model, tmp_path, monkeypatch):
    """The spots lie mostly outside what the first pass reads, and are too faint to pass for blood."""
    spots = {0: (5, 6, 7, 20, 21, 22), 1: (12, 30)}
    for exam, images in spots.items():
        spotted_exam(tmp_path / "exams" / f"e{exam}", 40 + exam, spots=images, blue=dict.fromkeys(images, 60))
    model = with_second_look(tiny_model, tmp_path / "looking")
    first, other = (
        one.open() for one in villus.analyze(tmp_path / "exams", out=tmp_path / "out", model=model).studies
    )
    for start in (5, 20):
        first.edit(LabelEdit(task="spot", label="spot", start=start, end=start + 2))
    taught = villus.teach(first.folder, out=tmp_path / "taught").model
    assert taught.tasks["spot"].taught_looks == ("spot",)
    (changes,) = villus.preview(other.folder, model=taught)
    monkeypatch.delattr("villus.models.second_look.SecondLook.look")  # Applying needs no look twice.
    villus.rescore(other.folder, model=taught)
    assert sorted(one.best_frame for one in listed(other, "spot")) == [12, 30]
    assert changes.gained == listed(other, "spot")

    monkeypatch.undo()
    stills = [tmp_path / "exams" / "e1" / f"{image}.png" for image in (11, 12)]
    assert villus.classify(stills, model=taught).labels("spot") == ["none", "spot"]


def test_a_new_finding_with_boxes_is_sought_among_the_patches(tiny_model, tmp_path):
    for exam, images in enumerate([(5, 15, 25), (12, 30)]):
        spotted_exam(
            tmp_path / "exams" / f"e{exam}", 40 + exam, spots=images, blue=dict.fromkeys(images, 100)
        )
    model = with_second_look(tiny_model, tmp_path / "looking")
    first, other = (
        one.open() for one in villus.analyze(tmp_path / "exams", out=tmp_path / "out", model=model).studies
    )
    for frame in (5, 15, 25):
        first.edit(NewFindingEdit(label="nodule", frame=frame, box=SPOT))
    taught = villus.teach(first.folder, out=tmp_path / "a").model
    other.edit(LabelEdit(task="findings", label="none", start=0, end=9))
    again = villus.teach(other.folder, out=tmp_path / "b", model=taught).model  # The boxes are in the model.
    for one in (taught, again):
        assert list(one.look_heads["findings"].spots) == ["nodule"]
        villus.rescore(other.folder, model=one)
        found = listed(other, "nodule")
        assert sorted(episode.best_frame for episode in found) == [12, 30]
        assert np.abs(np.subtract(found[0].box, SPOT)).max() <= 8
    stills = villus.classify([tmp_path / "exams" / "e1" / f"{image}.png" for image in (11, 12)], model=again)
    assert stills.labels("findings") == ["none", "nodule"] and tuple(stills.boxes["nodule"][1]) in {
        one.box for one in found
    }


def test_the_looks_that_a_new_event_asks_for_add_no_other_episodes(tiny_model, tmp_path):
    """The second look would take these spots for blood, but the first pass never shows them to it."""
    exam = spotted_exam(tmp_path / "e", 30, spots=(5, 6, 7, 20))
    looking = with_second_look(tiny_model, tmp_path / "looking")
    blind = looking.heads | {"findings": replace(looking.heads["findings"], bias=np.float32([-18, -8]))}
    files = {"trunk.onnx": looking.folder / "trunk.onnx"} | looking.second_look_files()
    model = save_model(tmp_path / "m", looking.record, blind, files, looking.familiarity)
    study = villus.analyze(exam, out=tmp_path / "out", model=model).studies[0].open()
    assert not listed(study.edit(LabelEdit(task="spot", label="spot", start=5, end=7)), "blood")
    (changes,) = villus.preview(study.folder, model=villus.teach(study.folder, out=tmp_path / "t").model)
    assert {one.label for one in changes.gained} == {"spot"}


@pytest.mark.parametrize("weight", [0.5, 0.8])
def test_a_correction_has_its_whole_say_after_a_second_look(tiny_model, tmp_path, weight):
    exam = spotted_exam(tmp_path / "e", 30, spots=(10, 11, 12), decoys=(10, 11, 12), blue={10: 100})
    model = with_second_look(tiny_model, tmp_path / "looking", weight=weight)
    study = villus.analyze(exam, out=tmp_path / "out", model=model).studies[0].open()
    study.edit(LabelEdit(task="findings", label="blood", start=3, end=5))
    taught = villus.teach(study.folder, out=tmp_path / "taught").model

    def said(one, quick):
        return log_odds(villus.classify(exam / "10.png", model=one, quick=quick).scores["findings"])[0, 0]

    first, final = (said(taught, quick) - said(model, quick) for quick in (True, False))
    assert abs(first) > 0.01 and final == pytest.approx(first, rel=0.05)


def test_teaching_from_a_table_then_analysing_decodes_nothing(cli, analysed, model, tmp_path, monkeypatch):
    exam = shutil.copytree(analysed / "away" / "e0", tmp_path / "e0")
    villus.analyze(exam, out=tmp_path / "out", model=model)
    lines = [
        f"{analysed}/away/e{exam}/{image}.png,p{exam},{'early' if image < 40 else 'late'},same"
        for exam in range(3)
        for image in range(0, 88, 8)
    ]
    (tmp_path / "t.csv").write_text("path,group,phase,ward\n" + "\n".join(lines))
    assert (
        "no studies to --apply to" in cli("teach", tmp_path / "t.csv", "--out", tmp_path / "m", "--apply").err
    )
    taught = villus.teach(tmp_path / "t.csv", out=tmp_path / "taught", model=model)
    assert (taught.tasks["phase"].new.value, taught.tasks["phase"].old) == (1, None)
    assert taught.tasks["ward"].outcome == "unteachable"
    monkeypatch.delattr("villus.exams.Exam.scan")
    villus.analyze(exam, out=tmp_path / "out", model=taught.model)
    assert float(rows(tmp_path / "out" / "e0" / "frames.csv")[3]["phase_early"]) > 0.5


def test_reviewed_studies_export_only_what_the_reader_settled(analysed, studies, out, tmp_path):
    for study in studies[:3]:
        study.point_to(analysed / "away" / study.name)
    studies[0].edit(PYLORUS).edit(NO_COLON)
    studies[2].edit(PYLORUS)  # Whether its colon follows, only the model has said.
    studies[1].edit(LabelEdit(task="findings", label="polyp", start=7, end=8)).edit(
        WORM.model_copy(update={"start": 7, "end": 8})
    )
    studies[2].edit(LabelEdit(task="worm", label="none", start=50, end=50))
    made = villus.make_labels("studies", out, out=tmp_path / "labels.csv")
    table = [(row["group"], row["organ"], row["findings"], row["worm"]) for row in rows(made.path)]
    assert table == [
        *[("e0", "stomach", "", "")] * 40,
        *[("e0", "small_bowel", "", "")] * 80,
        *[("e1", "", "polyp", "worm")] * 2,
        *[("e2", "stomach", "", "")] * 40,
        ("e2", "", "", "none"),
    ]
    assert len(villus.read_labels(made.path)) == 163


def test_nothing_to_learn_foreign_features_and_a_damaged_memory_are_refused(cli, out, studies, tmp_path):
    assert "no labels" in cli("teach", out, "--out", tmp_path / "m").err
    assert "another trunk" in cli("teach", out, "--out", tmp_path / "m", "--model", "bundled").err
    assert "another trunk" in cli("rescore", out, "--model", "bundled").err
    studies[0].edit(WORM)
    assert "There are labels for: worm" in cli("teach", out, "--out", tmp_path / "m", "--task", "wurm").err
    next(out.glob(f"models/*/{MEMORY_FILE}")).write_bytes(b"")
    assert f"{MEMORY_FILE} is missing or altered" in cli("teach", out, "--out", tmp_path / "m").err
    assert not (tmp_path / "m").exists()


def test_the_memory_is_small_and_keeps_rare_classes_and_every_patient(model, tmp_path):
    rng, count = np.random.default_rng(0), 20_000
    values = np.c_[np.arange(count) < 8000, np.arange(count) >= count - 25].astype(np.int8)
    groups = np.array([f"p{row}" if row % 400 == 0 else "long" for row in range(count)], object)
    table = LabelTable(
        tmp_path, groups, groups, groups, {"findings": Labels(("common", "rare"), True, values)}
    )
    features = np.c_[np.arange(count) % 400 == 0, rng.normal(size=(count, 383))].astype(np.float32)
    content = remember(table, features, lambda some: rng.normal(size=(len(some), 2304)))
    assert len(content) < 2e6
    files = {"trunk.onnx": model.folder / "trunk.onnx", MEMORY_FILE: content}
    memory = Memory.of(save_model(tmp_path / "m", model.record, model.heads, files, model.familiarity))
    assert (memory.shows["findings", "rare"].sum(), memory.features[:, 0].round().sum()) == (25, 50)
    rare = memory.features[memory.shows["findings", "rare"], 1]
    assert np.sort(rare) == pytest.approx(np.sort(features[-25:, 1]), abs=0.02)
