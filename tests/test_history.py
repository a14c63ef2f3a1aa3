"""Undo, redo and the history tell the truth; and the clocks that a reader sets can be seen, corrected and undone."""

import json

import numpy as np
import pytest
from support.reader import CLOCK_BOX, clock_export

import villus
from villus.clocks import read_timestamps, readings_from_pairs
from villus.readings import Entry, read_log
from villus.readings.fold import fold
from villus.studies import (
    ClockEdit,
    EpisodeEdit,
    FindingEdit,
    LabelEdit,
    LandmarkEdit,
    NewFindingEdit,
    RedoEdit,
    UndoEdit,
    history,
    read_clocks,
    redo,
    typed_times,
    undo,
)


@pytest.fixture
def study(cohort):
    return villus.open_study(cohort / "standard")


def blood(**said):
    return EpisodeEdit(task="findings", label="blood", start=120, end=124, frame=121, **said)


def made(study, *edits):
    """The study after these edits, and their ids."""
    ids = []
    for edit in edits:
        study = study.edit(edit)
        ids.append(study.last_edit.id)
    return study, ids


def states(study):
    return [step.state for step in history(study)]


def test_the_history_says_what_has_become_of_each_edit(study):
    study, ids = made(study, blood(verdict="accepted"), blood(comment="a"), blood(verdict="rejected"))
    assert states(study) == ["superseded", "in_force", "in_force"]
    study = undo(study, ids[2]).edit(FindingEdit(target=ids[0], size_mm=3))
    assert states(study) == ["in_force", "in_force", "undone", "in_force"]
    study = undo(study, ids[0])
    assert states(study) == ["undone", "in_force", "undone", "superseded"]
    assert [one.verdict for one in study.reading.verdicts] == [None]
    assert [(step.text, step.frame) for step in history(study)[::3]] == [
        ("Accepted the episode of blood at frame 121.", 121),
        ("Set the size of the finding at frame 121.", 121),
    ]
    (finding,) = redo(study, ids[0]).reading.findings
    assert (finding.id, finding.comment, finding.size_mm) == (ids[0], "a", 3)


def test_a_redo_never_overwrites_a_newer_landmark(study):
    study, (old,) = made(study, LandmarkEdit(name="first_colon", frame=240))
    study, (new,) = made(undo(study, old), LandmarkEdit(name="first_colon", frame=250))
    with pytest.raises(villus.StudyError, match="newer edit"):
        redo(study, old)
    study = undo(study, new).edit(LandmarkEdit(name="first_small_bowel", frame=245))
    with pytest.raises(villus.VillusError, match="frame 245"):
        redo(study, old)
    assert redo(study, new).reading.landmarks == {"first_small_bowel": 245, "first_colon": 250}


@pytest.mark.parametrize(
    "edit",
    [NewFindingEdit(frame=7, label="polyp"), LabelEdit(task="findings", label="polyp", start=7, end=7)],
)
def test_bringing_back_a_finding_that_was_made_again_loses_no_comment(study, edit):
    study, (first,) = made(study, edit)
    study, (second,) = made(undo(study, first), edit)
    study = redo(study.edit(FindingEdit(target=second, comment="8 mm")), first)
    assert [one.comment for one in study.reading.findings] == ["8 mm"]


def test_an_edit_is_undone_or_redone_once(study):
    study, (step,) = made(study, blood(verdict="rejected"))
    with pytest.raises(villus.StudyError, match="not undone"):
        redo(study, step)
    undo(study, step)
    with pytest.raises(villus.StudyError, match="already undone"):
        undo(study, step)
    with pytest.raises(villus.StudyError, match="no such edit"):
        undo(study, "nothing")


def test_a_log_with_undos_and_redos_folds_the_same_in_steps_as_at_once(tmp_path):
    rng, log = np.random.default_rng(1), read_log(tmp_path, "exam")
    for _ in range(40):
        batch = []
        for frame in rng.integers(20, size=10).tolist():
            edit = LabelEdit(
                task="findings", label="polyp", start=frame, end=frame + 2, present=frame % 3 > 0
            )
            if log.made and rng.random() < 0.3:
                target = str(rng.choice(list(log.made)))
                edit = (UndoEdit if target in log.in_force else RedoEdit)(target=target)
            batch.append(Entry(fingerprint="exam", edit=edit))
        log = log.after(batch)
        assert list(log.in_force) == [key for key in log.made if key in log.in_force]
        assert log.readings["Reader 1"].says_the_same(fold(log.entries)["Reader 1"])


def test_typed_times_can_be_listed_corrected_and_redone(study):
    typed = [(0, "22:00:00"), (150, "23:30:00"), (299, "1:00:00")]
    study, (first,) = made(study, ClockEdit(readings=readings_from_pairs(typed)))
    listed = typed_times(study)
    assert listed == [*typed[:2], (299, "25:00:00")]
    assert study.edit(ClockEdit(readings=readings_from_pairs(listed))).last_edit is None
    study, (second,) = made(study, ClockEdit(readings=readings_from_pairs([*listed[:2], (299, "02:00:00")])))
    study = undo(undo(study, second), first)
    assert (typed_times(study), study.clock.source) == ([], "rate")
    assert redo(redo(study, first), second).clock.time_s[-1] == 4 * 3600


@pytest.mark.parametrize("last", ["01:00:00", "1:00:00 am", "03:15:00"])
def test_a_time_that_could_be_the_afternoon_is_asked_about(last, tmp_path):
    pairs = [(0, "11:00:00"), (100, "12:30:00"), (200, last)]
    with pytest.raises(villus.TableError, match=r"Frame 200.*Write 1[35]:.* for the afternoon, or 2[57]:"):
        readings_from_pairs(pairs)
    (tmp_path / "t.csv").write_text("frame,time\n" + "".join(f"{frame},{time}\n" for frame, time in pairs))
    with pytest.raises(villus.TableError, match="afternoon"):
        read_timestamps(tmp_path / "t.csv")


@pytest.mark.parametrize(("last", "hours"), [("13:00:00", 2), ("1:00:00 PM", 2), ("25:00:00", 14)])
def test_either_answer_is_taken(last, hours):
    seconds = readings_from_pairs([(0, "11:00:00"), (100, "12:30:00"), (200, last)]).seconds
    assert seconds[-1] - seconds[0] == hours * 3600


def test_a_cohorts_clocks_spare_typed_ones_and_are_undone_as_one(tiny_model, tmp_path):
    for name, start_s in (("a", 36000), ("b", 36010), ("c", 36020)):
        clock_export(tmp_path / "exams" / f"{name}.mpg", start_s)
    done = villus.analyze(tmp_path / "exams", out=tmp_path / "out", model=tiny_model).studies
    first, second, third = (one.open() for one in done)
    typed = [(0, "08:00:00"), (99, "08:01:00")]
    third.edit(ClockEdit(readings=readings_from_pairs(typed)))
    outcomes = read_clocks(first, CLOCK_BOX, {0: "10:00:00"}, [second.folder, third.folder])
    assert [one.read for one in outcomes] == [True, True, False]

    def starts():
        return [one.open().clock.start_of_day_s for one in done]

    assert starts() == pytest.approx([36000, 36010, 28800], abs=1)
    assert (typed_times(first.reopen()), typed_times(third.reopen())) == ([], typed)
    undo(first, outcomes[0].edit)
    assert starts() == [None, None, 28800]
    redo(second, outcomes[1].edit)
    assert starts() == pytest.approx([36000, 36010, 28800], abs=1)


def test_a_version_2_log_folds_as_it_did(tmp_path):
    """Its `finding` lines spell out every field, and a null there never cleared anything."""
    edits = [
        {"kind": "label", "task": "findings", "label": "polyp", "start": 7, "end": 7, "present": True},
        {"kind": "finding", "target": "0", "label": None, "comment": "8 mm", "removed": False},
        {"kind": "finding", "target": "0", "label": "erosion_ulcer", "comment": None, "removed": False},
    ]
    lines = (
        {"format_version": 2, "id": str(n), "fingerprint": "exam", "edit": one} for n, one in enumerate(edits)
    )
    (tmp_path / "edits.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (finding,) = read_log(tmp_path, "exam").readings["Reader 1"].findings
    assert (finding.label, finding.comment, finding.frame) == ("erosion_ulcer", "8 mm", 7)
