"""A reading ends in a signed report, which says what its reader said and never changes under the signature."""

import html
import re
import shutil

import numpy as np
import openpyxl
import pytest
from support.exams import held, write_folder, write_video
from support.studies import Shot, drawn_exam, paint, rows, summary

import villus
from villus.clocks import readings_from_pairs
from villus.labels.reviews import review_labels
from villus.pipeline import refresh, refresh_cohort, worklist
from villus.readings import Cecdai, Half, Lewis, Tertile, Ulcers
from villus.report.study import study_report
from villus.studies import (
    ClockEdit,
    EpisodeEdit,
    EventEdit,
    FindingEdit,
    FormEdit,
    LabelEdit,
    LandmarkEdit,
    NewFindingEdit,
    ReturnEdit,
    SignEdit,
    mark_viewed,
    redo,
    summarise,
    undo,
)

SIGN = SignEdit(name="Reader A")
ONE_ULCER = Lewis(
    tertiles=(Tertile(), Tertile(ulcers=Ulcers(number="single", extent="short", size="small")), Tertile())
)


@pytest.fixture
def study(cohort):
    return villus.open_study(cohort / "standard")


def edited(study, *edits):
    for edit in edits:
        study = study.edit(edit)
    return study


def confirmed(study):
    marks = {"first_stomach": 20, "first_small_bowel": 80, "first_colon": 230}
    return edited(study, *(LandmarkEdit(name=name, frame=frame) for name, frame in marks.items()))


def signed(study):
    return edited(study, FormEdit(conclusion="As found."), SIGN)


def parts(study):
    """The words of the reader's part of the report, and of the model's."""
    body = study_report(study, summarise(study)).partition("<body>")[2]
    return [
        " ".join(html.unescape(re.sub(r"<[^>]+>", " ", part)).split())
        for part in body.split("What the model suggested")
    ]


def test_a_whole_reading_reaches_the_report_and_the_tables(study):
    first, second = summarise(study).episodes
    study = confirmed(study).edit(first.judged("accepted").model_copy(update={"box": (30, 30, 60, 50)}))
    study = edited(
        study,
        FindingEdit(target=study.last_edit.id, label="Angiodysplasia", relevance="P2", size_mm=4),
        second.judged("rejected"),
        EpisodeEdit(task="findings", label="blood", start=190, end=191, frame=190, comment="Only bile"),
        NewFindingEdit(frame=160, label="Ulcers", comment="Punched <out>" + ", and deep" * 40),
        FormEdit(indication="Anaemia", preparation="fair", adequate=True, lewis=ONE_ULCER),
        FormEdit(conclusion="A source.", recommendation="=Enteroscopy"),
        FormEdit(cecdai=Cecdai(distal=Half(inflammation=3, extent=1))),
        SIGN,
    )
    assert refresh(study) + refresh_cohort(study.folder.parent) == []
    stored = summary(study.folder)
    keys = ("label", "suggested", "relevance", "size_mm", "box", "organ", "tertile")
    assert [[one[key] for key in keys] for one in stored["findings"]] == [
        ["angiectasia", "blood", "P2", 4, [30, 30, 60, 50], "small_bowel", 1],
        ["ulcer", None, None, None, None, "small_bowel", 2],
    ]
    assert stored["episodes"][0]["finding"] == stored["findings"][0]["id"]
    assert (stored["report"]["status"], stored["report"]["cautions"]) == ("signed", [])

    readers, models = parts(study)
    in_order = [
        *("Signed by Reader A", "Indication Anaemia", "Fair, adequate", "1. Angiectasia, 4 mm", "P2: high"),
        *(
            "2. Ulcer",
            "second tertile (53% of transit time)",
            "00:01:20, frame 160",
            "Punched <out>",
            "Only bile",
        ),
        *("A source.", "From the mouth", "Lewis score: 135 (mild", "CECDAI: 3"),
    ]
    assert sorted(in_order, key=readers.index) == in_order
    assert "estimate" not in readers and "accepted 1, rejected 1" in models

    found = rows(study.folder.parent / "findings.csv")[0]
    assert [found[key] for key in ("relevance", "tertile", "box_right", "signed")] == ["P2", "1", "60", "yes"]
    header, *lines = openpyxl.load_workbook(study.folder.parent / "cohort.xlsx")["Studies"].values
    other, own = (dict(zip(header, line, strict=True)) for line in lines)
    wanted = ("status", "signed_by", "lewis_score", "cecdai", "route", "recommendation")
    assert [own[f"report_{key}"] for key in wanted] == ["signed", "Reader A", 135, 3, "oral", "=Enteroscopy"]
    assert (other["report_status"], other["report_lewis_score"]) == ("draft", None)


def test_what_only_the_model_said_never_looks_confirmed(study):
    readers, models = parts(study)
    assert "Not read yet" in readers and readers.count("model's estimate") == 6
    assert "confirmed" not in readers and "Blood" not in readers
    assert "1. Blood?" in models and "It looks for blood, polyp, and for nothing else." in models
    readers, _ = parts(signed(study.edit(LandmarkEdit(name="first_colon", frame=230))))
    assert (readers.count("confirmed"), readers.count("model's estimate")) == (1, 4)


def test_a_finding_says_when_only_the_model_has_placed_it(tiny_model, tmp_path):
    course = ["entrance"] * 20 + (["stomach"] * 60 + ["small_bowel"] * 45) * 2 + ["colon"] * 30
    exam = drawn_exam(tmp_path / "e", [Shot(organ) for organ in course])
    villus.analyze(exam, out=tmp_path / "out", fps=2, model=tiny_model)
    study = edited(
        villus.open_study(tmp_path / "out" / "e"),
        LandmarkEdit(name="first_small_bowel", frame=80),
        LandmarkEdit(name="first_colon", frame=230),
        *(NewFindingEdit(frame=frame, label="ulcer", relevance="P2") for frame in (50, 100, 150)),
    )
    assert [one.organ_origin for one in summarise(study).findings] == ["automatic", "confirmed", "automatic"]
    study = confirmed(study)
    assert "gone back into the stomach at the finding at frame 150" in summarise(study).report.cautions[0]
    readers, _ = parts(study)
    assert readers.count("estimate") == 1 and "Stomach model's estimate 00:01:15" in readers
    assert refresh(study) + refresh_cohort(tmp_path / "out") == []
    assert rows(tmp_path / "out" / "findings.csv")[2]["organ_origin"] == "automatic"
    for organ in ("stomach", "small_bowel"):
        said = summarise(study.edit(ReturnEdit(organ=organ, start=120, end=190)))
        assert (said.findings[2].organ, said.findings[2].organ_origin) == (organ, "confirmed")
        assert "gone back" not in " ".join(said.report.cautions)


def test_a_removed_finding_takes_its_comment_out_of_the_report(study):
    study = study.edit(summarise(study).episodes[0].judged("accepted"))
    finding = study.last_edit.id
    study = edited(
        study, FindingEdit(target=finding, comment="Spurting"), FindingEdit(target=finding, removed=True)
    )
    assert "Spurting" not in " ".join(parts(study))
    assert "Spurting" in parts(undo(study, study.last_edit.id))[0]


def test_a_report_gives_no_command_line_advice(tiny_model, tmp_path):
    exam = write_video(tmp_path / "exam.mp4", held(list(paint([Shot()] * 12)), 5))
    for options in ({}, {"fps": 2}):
        done = villus.analyze(exam, out=tmp_path / "out", model=tiny_model, hold=5, **options).studies[0]
        words = " ".join(parts(done.open()))
        assert "--" not in words and "villus view" not in words
        assert "Nobody has confirmed whether the capsule reached the colon" in words
    assert any("--timestamps" in one for one in done.summary.warnings) and "may be far off" in words
    readers, _ = parts(done.open().edit(LandmarkEdit(name="first_colon", frame=None)))
    assert "Reached the colon No " in readers and "Confirm that it passes" in readers


def test_names_stay_text_in_the_pages_header(study):
    study = edited(study, FormEdit(conclusion="None."), SignEdit(name='"; } </style><b>'))
    page = study_report(study, summarise(study))
    assert page.count("</style>") == 1
    assert re.findall(r'@top-left \{ content: "(.*?)"', page) == ["standard"]
    assert re.fullmatch(r"[\w\\]+", re.search(r'@top-right \{ content: "(.*)"', page)[1])


def test_a_finding_can_be_given_another_picture_and_cleared(study):
    study = study.edit(
        NewFindingEdit(frame=100, label="aphtha", box=(10, 10, 40, 40), relevance="P1", size_mm=3)
    )
    key = study.last_edit.id
    study = edited(study, FindingEdit(target=key, frame=102), FindingEdit(target=key, size_mm=None))
    (finding,) = villus.open_study(study.folder).reading.findings
    assert (finding.id, finding.frame, finding.start, finding.end) == (key, 102, 100, 102)
    assert (finding.label, finding.box, finding.size_mm, finding.relevance) == (
        "aphthous_ulcer",
        None,
        None,
        "P1",
    )
    labels = review_labels(study)["findings"]
    assert np.flatnonzero(labels.values[:, labels.classes.index("erosion_ulcer")] == 1).tolist() == [100, 102]
    assert not study.edit(
        LabelEdit(task="findings", label="ulcer", start=0, end=299, present=False)
    ).reading.findings


def test_a_finding_without_a_type_teaches_nothing_and_holds_up_the_signature(study):
    study = edited(study, NewFindingEdit(frame=100), NewFindingEdit(frame=100), FormEdit(conclusion=" "))
    assert (len(study.reading.findings), review_labels(study), study.reading.classes) == (1, {}, {})
    with pytest.raises(villus.StudyError, match=r"finding at frame 100 a type\. Write a conclusion"):
        study.edit(SIGN)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (NewFindingEdit(frame=300), "beyond the exam"),
        (NewFindingEdit(frame=5, start=6, end=9), "not among the finding's frames"),
        (NewFindingEdit(frame=5, label="none"), "type 'none'"),
        (NewFindingEdit(frame=5, box=(200, 10, 240, 40)), "outside the capsule's picture"),
    ],
)
def test_a_finding_that_makes_no_sense_is_refused(study, edit, words):
    with pytest.raises(villus.StudyError, match=words):
        study.edit(edit)
    assert not study.reopen().edits.entries


@pytest.mark.parametrize(
    ("findings", "route"),
    [
        ({169: "P2"}, "oral"),
        ({170: "P2"}, "anal"),
        ({100: "P2", 200: "P2"}, "both"),
        ({100: "P1", 200: "P2"}, "anal"),
        ({100: "P1", 50: "P2"}, "oral"),
        ({100: "P0", 110: None, 250: "P2"}, None),
    ],
)
def test_the_route_follows_the_small_bowel_findings_likeliest_to_bleed(study, findings, route):
    study = edited(study, *(NewFindingEdit(frame=at, relevance=grade) for at, grade in findings.items()))
    assert summarise(study).report.route is None  # The model's landmarks are not enough.
    assert summarise(confirmed(study)).report.route == route


def test_places_are_by_time_and_a_landmark_outside_the_clock_is_named(study):
    study = confirmed(study).edit(NewFindingEdit(frame=100, relevance="P2"))
    times = [(0, "08:00:00"), (80, "09:00:00"), (100, "12:00:00")]
    shown = summarise(study.edit(ClockEdit(readings=readings_from_pairs(times))))
    assert shown.report.route is None
    assert any("first colon image lies outside" in one and "frame 230" in one for one in shown.warnings)
    assert "no clock" not in parts(study.reopen())[0]
    shown = summarise(study.edit(ClockEdit(readings=readings_from_pairs([*times, (230, "13:00:00")]))))
    assert (shown.findings[0].transit_share, shown.findings[0].tertile, shown.report.route) == (
        0.75,
        3,
        "anal",
    )


@pytest.mark.parametrize(
    "edit",
    [
        FormEdit(recommendation="More."),
        NewFindingEdit(frame=3, label="polyp"),
        LandmarkEdit(name="first_colon", frame=230),
        LabelEdit(task="motility", label="wall", start=3, end=3),
        ClockEdit(readings=readings_from_pairs([(0, "08:00:00"), (299, "16:00:00")])),
    ],
)
def test_a_later_edit_makes_it_a_draft_until_it_is_undone(study, edit):
    study = signed(study).edit(edit)
    report = summarise(study).report
    assert (report.status, report.signed_by, len(report.changes)) == ("draft", "Reader A", 1)
    assert "This is not the report that Reader A signed" in parts(study)[0]
    assert undo(study, study.last_edit.id).signed


def test_undoing_an_earlier_edit_makes_it_a_draft(study):
    study = study.edit(NewFindingEdit(frame=3, label="polyp"))
    step = study.last_edit.id
    study = undo(signed(study), step)
    assert not study.signed
    assert redo(study, step).signed


def test_what_changes_nothing_in_it_leaves_it_signed(study):
    study = signed(study.edit(summarise(study).episodes[0].judged("rejected")))
    for edit in (FormEdit(conclusion="As found. "), FormEdit(lewis=None), SIGN, study.edits.entries[0].edit):
        assert study.edit(edit).last_edit is None
    mark_viewed(study, [(0, 299)], at=7)
    study = edited(
        study, LabelEdit(task="worm", label="worm", start=3, end=3), EventEdit(task="worm", name="Eel")
    )
    assert [(one.task, one.label) for one in study.reading.given_labels] == [("eel", "eel")]
    assert villus.open_study(study.folder).signed


def test_a_report_that_changed_since_it_was_seen_cannot_be_signed(study):
    seen = study.edit(FormEdit(conclusion="Normal."))
    study.edit(FormEdit(conclusion="Not normal."))
    with pytest.raises(villus.StudyError, match="changed since you last saw it"):
        seen.edit(SIGN)


def test_an_analysis_that_changes_a_signed_figure_says_so(tiny_model, tmp_path):
    organs = ["stomach"] * 12 + ["small_bowel"] * 24 + ["colon"] * 12
    exam = write_folder(tmp_path / "exam", paint(map(Shot, organs)))

    def analysed(**options):
        return villus.analyze(exam, out=tmp_path / "out", model=tiny_model, **options).studies[0]

    signed(analysed(fps=2).open())
    assert analysed(hold=1).summary.report.status == "signed"
    slower = analysed(fps=1).summary
    assert (slower.report.status, slower.report.changes) == ("draft", ["The exam's clock has changed."])
    assert any("draft again" in one for one in slower.warnings)
    assert analysed(fps=2).summary.report.status == "signed"
    (tmp_path / "sheet.csv").write_text("exam,first_colon\nexam,40\n")
    assert analysed(sheet=tmp_path / "sheet.csv").summary.report.changes == [
        "The first colon image was estimated at frame 36, and is now confirmed at frame 40."
    ]


def test_a_picture_arrives_once_the_right_exam_is_back(tiny_model, tmp_path):
    exam = write_folder(tmp_path / "exam", paint([Shot()] * 12))
    study = villus.analyze(exam, out=tmp_path / "out", model=tiny_model).studies[0].open()
    exam.rename(tmp_path / "away")
    write_folder(exam, paint([Shot()] * 5))
    refresh(study.edit(NewFindingEdit(frame=7, label="polyp")))
    assert "Picture not available" in (study.folder / "report.html").read_text("utf-8")
    shutil.rmtree(exam)
    (tmp_path / "away").rename(exam)
    refresh_cohort(tmp_path / "out")
    page = (study.folder / "report.html").read_text("utf-8")
    assert "Picture not available" not in page and 'alt="Frame 7"' in page


def test_the_worklist_follows_each_reading_and_lists_failures(study, tiny_model, tmp_path):
    cohort = study.folder.parent

    def statuses():
        return {one.name: one.status for one in worklist(cohort)}

    (tmp_path / "broken.mp4").write_bytes(b"no video")
    (tmp_path / "empty.mp4").write_bytes(b"")
    villus.analyze([tmp_path / "broken.mp4", tmp_path / "empty.mp4"], out=cohort, model=tiny_model)
    mark_viewed(study, [(0, 0)])
    study = study.edit(ClockEdit(readings=readings_from_pairs([(0, "08:00:00"), (299, "16:00:00")])))
    assert statuses() == {
        "second": "not_started",
        "standard": "not_started",
        "broken": "failed",
        "empty": "failed",
    }
    mark_viewed(villus.open_study(cohort / "second"), [(0, 99)])
    assert statuses()["second"] == "in_progress"
    study = confirmed(study)
    assert statuses()["standard"] == "in_progress"
    study = signed(study)
    assert statuses()["standard"] == "signed"
    (cohort / "second" / "study.json").write_text("{")
    assert all(one.reason for one in worklist(cohort) if one.name != "standard")
