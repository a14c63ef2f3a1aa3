import json

import numpy as np
import pytest

from villus.errors import TableError
from villus.evaluation.landmarks import evaluate_landmarks
from villus.evaluation.landmarks_truth import read_truth
from villus.sections import segment
from villus.sections.result import bare_sections

HEADER = "frame,organ_entrance,organ_stomach,organ_small_bowel,organ_colon"
ORGAN = np.repeat([1, 2, 3], [60, 300, 140])


def table(folder, *lines):
    path = folder / "table.csv"
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def rows(separator=","):
    return [
        separator.join(map(str, [5 * image, *np.eye(4, dtype=int)[organ]]))
        for image, organ in enumerate(ORGAN)
    ]


def test_segment_prints_landmarks_in_source_frames(tmp_path, cli):
    run = cli(
        "segment", table(tmp_path, f"{HEADER},time_s", *(f"{row},{at}" for at, row in enumerate(rows())))
    )
    result = json.loads(run.out)
    assert result["landmarks"]["first_stomach"] is None
    assert result["landmarks_absent"] == {"first_stomach": "starts_beyond"}
    valve = result["landmarks"]["first_colon"]
    assert (valve["frame"], valve["time_s"], valve["confidence"]) == (1800, 360, "low")
    assert result["transits"]["small_bowel"]["minutes"] == 5


def test_peoples_spellings_and_any_row_order_give_the_same_result(tmp_path):
    clean = segment(table(tmp_path, HEADER, *rows()))
    header = "\ufeffFrame;Organ Oesophagus;Organ Stomach;organ_Small intestine;ORGAN-large bowel"
    assert segment(table(tmp_path, "Patient 7", header, *rows(";")[::-1])) == clean


def test_clock_times_may_pass_midnight(tmp_path):
    times = [
        f"{(23 + (55 + at // 60) // 60) % 24}:{(55 + at // 60) % 60:02}:{at % 60:02}" for at in range(500)
    ]
    result = segment(table(tmp_path, f"{HEADER},time_s", *map(",".join, zip(rows(), times, strict=True))))
    assert result.landmarks["first_colon"].time_s == 360


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER], "no rows"),
        (["frame,label", "0,stomach"], "needs a score column"),
        (["frame,organ_stomach,organ_liver", "0,1,0"], "'organ_liver' names no organ"),
        ([HEADER, "0,-2.5,3,0,0"], "line 2.*not logits"),
        ([HEADER, "0,0,1,0,0", "0,0,1,0,0"], "line 3: frame 0 is also on line 2"),
        ([f"{HEADER},time_s", "0,0,1,0,0,9", "1,0,1,0,0,8"], "line 3: 'time_s' is earlier"),
    ],
)
def test_a_bad_table_of_scores_is_refused_by_its_cause(tmp_path, lines, message):
    with pytest.raises(TableError, match=message):
        segment(table(tmp_path, *lines))


def study(*lengths, clock=True):
    organ = np.repeat(range(4), lengths)
    return (
        bare_sections(organ, method="test"),
        5 * np.arange(len(organ)),
        6.0 * np.arange(len(organ)) if clock else None,
    )


def test_evaluation_counts_images_and_compares_transits_in_minutes(tmp_path):
    studies = {
        "<a>": study(10, 100, 500, 390),
        "b": study(10, 120, 500, 370),
        "missed": study(0, 100, 900, 0),
        "invented": study(10, 90, 800, 100, clock=False),
        "no truth": study(10, 100, 500, 390),
    }
    truth = table(
        tmp_path,
        "Exam ID;First stomach;First small intestine;First colon",
        "<a>;50;552;3000",
        "B;50;550;3000",
        "missed;0;500;4750",
        "invented;50;500;",
    )
    result = evaluate_landmarks(studies, truth, tmp_path / "out")
    valve = result.landmarks["first_colon"]
    assert (valve.present, valve.missed, valve.invented, valve.median_error) == (3, 1, 1, 30)
    assert result.landmarks["first_stomach"].missed == 0
    bowel = result.transits["small_bowel"]
    assert (len(bowel.pairs), bowel.unpaired) == (2, 1)
    assert (bowel.bias_minutes, bowel.limits_minutes) == (pytest.approx(1), pytest.approx((1, 1)))
    assert result.transits["gastric"].limits_minutes == pytest.approx((1 - 1.96 * 2**0.5, 1 + 1.96 * 2**0.5))
    assert "no truth" in result.warnings[0]
    assert json.loads((tmp_path / "out" / "landmarks.json").read_text())["exams"] == 4
    assert "&lt;a&gt;" in (tmp_path / "out" / "landmarks.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("other,1,2", "names none of the studies"),
        ("a,900,400", "must rise"),
        ("a,400,5000", "run from 0 to 4999"),
    ],
)
def test_a_wrong_truth_table_is_refused(tmp_path, row, message):
    with pytest.raises(TableError, match=message):
        evaluate_landmarks(
            {"a": study(10, 100, 500, 390)}, table(tmp_path, "exam,first_small_bowel,first_colon", row)
        )


def test_an_empty_score_column_does_not_mean_that_the_organ_was_not_reached(tmp_path):
    lines = [f"{frame},{int(frame < 20)},{int(frame >= 20)}," for frame in range(100)]
    (tmp_path / "s.csv").write_text("\n".join(["frame,organ_stomach,organ_small_bowel,organ_colon", *lines]))
    assert segment(tmp_path / "s.csv").landmarks_absent["first_colon"] == "not_in_model"


def test_no_true_landmark_is_passed_over_for_its_heading(tmp_path):
    (tmp_path / "t.csv").write_text("exam,first_small_bowel,First cecal frame,first_colon_min\na,10,90,0.75")
    assert read_truth(tmp_path / "t.csv")[0].frames == {"first_small_bowel": 10, "first_colon": 90}
    (tmp_path / "t.csv").write_text("exam,first_small_bowel,first_colon_min\na,10,90")
    with pytest.raises(TableError, match="'first_colon_min' may hold something else"):
        read_truth(tmp_path / "t.csv")
