import numpy as np
import pytest

from villus.sections import Evidence, Sections, describe_warnings, find_sections, no_sections, transits
from villus.sections.baselines import ordered_fit, viterbi
from villus.sections.result import first_entries
from villus.vocabulary import LANDMARKS

E, S, B, C = range(4)
TEXTBOOK = ((E, 60), (S, 900), (B, 7000), (C, 2000))


def course(*runs):
    return np.repeat(*np.array(runs).T)


def soft(shown, seed=0, strength=4.0):
    logits = strength * np.eye(4)[shown] + np.random.default_rng(seed).normal(0, 0.7, (len(shown), 4))
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def warnings(sections):
    return describe_warnings(sections, lambda image: f"frame {5 * image:,}")


def places(sections):
    return [mark and mark.image for mark in sections.landmarks.values()]


def clear(sections):
    return [mark.clear for mark in sections.landmarks.values() if mark]


@pytest.mark.parametrize("scores", [soft, lambda shown: np.eye(4)[shown], lambda shown: soft(shown) ** 0.02])
def test_a_textbook_exam_is_found_from_bold_hard_or_timid_scores(scores):
    sections = find_sections(Evidence(scores(course(*TEXTBOOK))))
    assert places(sections) == pytest.approx([60, 960, 7960], abs=2)
    assert clear(sections) == [True] * 3
    assert not warnings(sections)
    assert Sections.model_validate_json(sections.model_dump_json()) == sections


@pytest.mark.parametrize("images", [100, 1000, 150_000])
def test_one_default_serves_key_frames_and_the_longest_exams(images):
    truth = np.searchsorted([0.03, 0.15, 0.7], np.arange(images) / images, side="right")
    sections = find_sections(Evidence(soft(truth)))
    assert places(sections) == pytest.approx(list(first_entries(truth).values()), abs=1)
    assert clear(sections) == [True] * 3


@pytest.mark.parametrize(
    ("runs", "absent"),
    [
        (((S, 900), (B, 5000), (C, 900)), {"first_stomach": "starts_beyond"}),
        (((B, 5000), (C, 2000)), {"first_stomach": "starts_beyond", "first_small_bowel": "starts_beyond"}),
        (((E, 50), (S, 900), (B, 5000)), {"first_colon": "not_reached"}),
        (((E, 50), (S, 6000)), {"first_small_bowel": "not_reached", "first_colon": "not_reached"}),
        (((E, 200), (B, 5000), (C, 900)), {"first_stomach": "skipped"}),
        (((E, 50), (S, 3000), (C, 3000)), {"first_small_bowel": "skipped"}),
    ],
)
def test_no_landmark_is_invented_by_long_wrong_runs(runs, absent):
    truth = course(*runs)
    shown = truth.copy()
    shown[1500:1700], shown[4000:4300] = C, S
    sections = find_sections(Evidence(soft(shown)))
    assert sections.absent == absent
    assert {name: mark.image for name, mark in sections.landmarks.items() if mark} == pytest.approx(
        first_entries(truth), abs=2
    )


def test_a_last_run_like_the_other_wrong_runs_is_a_doubt_and_no_landmark():
    shown = course((S, 900), (B, 8000))
    for start in (2000, 3500, 5000, 6500, 8800):
        shown[start : start + 100] = C
    assert "first_colon" in first_entries(ordered_fit(soft(shown)))
    sections = find_sections(Evidence(soft(shown)))
    assert sections.landmarks["first_colon"] is None
    assert sections.doubtful == ("first_colon",)
    assert "may enter the colon near frame 44,000" in warnings(sections)[0]
    assert transits(sections, None)["small_bowel"].provisional


def test_a_cut_file_does_not_read_as_a_capsule_that_never_arrived():
    sections = find_sections(Evidence(soft(course((S, 900), (B, 3000))), cut_short=True))
    assert sections.absent["first_colon"] == "cut_short"


def test_a_landmark_is_the_first_entry_and_a_return_is_flagged():
    truth = course((S, 1000), (B, 1200), (S, 1500), (B, 16_000), (C, 3000))
    sections = find_sections(Evidence(soft(truth)))
    assert places(sections) == pytest.approx([None, 1000, 19_700], abs=2)
    assert np.mean(sections.organ() == truth) > 0.999
    assert [run.organ for run in sections.returns] == [S]
    assert clear(sections) == [False, True]
    assert "go back into the stomach between frame 11,000 and" in warnings(sections)[0]


@pytest.mark.parametrize(
    "runs",
    [
        TEXTBOOK[::-1],
        ((E, 60), (S, 900), (C, 3000), (B, 5000)),
        ((B, 3000), (S, 3000), (C, 3000)),
        ((S, 900), (B, 4000), (C, 3000), (S, 2000)),
        ((S, 900), (B, 9000), (E, 1500), (B, 9000), (C, 3000)),
    ],
)
def test_scores_against_the_anatomical_order_give_nothing_clear(runs):
    sections = find_sections(Evidence(soft(course(*runs))))
    assert True not in clear(sections)
    assert warnings(sections)


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_nothing_clear(seed):
    assert True not in clear(find_sections(Evidence(np.random.default_rng(seed).dirichlet([1] * 4, 3000))))


def test_a_bias_towards_later_organs_is_taken_out_and_distrusted():
    truth = course(*TEXTBOOK)
    scores = soft(truth, strength=2.5) * np.exp(3 * np.arange(4))
    assert np.mean(scores.argmax(axis=1) == truth) < 0.55
    sections = find_sections(Evidence(scores))
    assert places(sections)[1:] == pytest.approx([960, 7960], abs=20)
    assert set(clear(sections)) == {False}
    assert np.mean(viterbi(scores) == truth) < 0.5


@pytest.mark.parametrize("silence", [np.nan, 0.25, 0.0])
def test_an_interval_spans_the_stretch_in_which_the_classifier_abstains(silence):
    scores = np.eye(4)[course(*TEXTBOOK)]
    scores[7000:8600] = silence
    valve = find_sections(Evidence(scores)).landmarks["first_colon"]
    assert not valve.clear
    assert 6700 < valve.interval[0] <= 7050
    assert 8550 <= valve.interval[1] < 8900


def test_a_model_without_a_colon_does_not_claim_that_the_colon_was_not_reached():
    scores = soft(np.minimum(course(*TEXTBOOK), B)) * [1, 1, 1, 0]
    assert find_sections(Evidence(scores, lacking=("colon",))).absent == {"first_colon": "not_in_model"}


def test_a_mostly_unfamiliar_exam_has_no_clear_landmark():
    scores = soft(course(*TEXTBOOK))
    tenth = np.arange(len(scores)) % 10
    assert set(clear(find_sections(Evidence(scores, unfamiliar=tenth < 6)))) == {False}
    assert find_sections(Evidence(scores, unfamiliar=tenth < 10)) == no_sections(
        len(scores), reason="unreadable"
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(150))
def test_any_scores_give_consistent_sections(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.geometric(rng.choice([0.9, 0.1, 0.01]), rng.integers(1, 9))
    shown = np.repeat(np.sort(rng.integers(4, size=len(lengths)))[:: rng.choice([1, 1, -1])], lengths)
    scores = soft(shown, seed, rng.uniform(0, 30)).round(rng.choice([0, 3, 30]))
    scores[rng.random(len(shown)) < rng.choice([0, 0.5, 0.95])] = np.nan
    unfamiliar, resting = rng.random((2, len(shown))) < rng.choice([0, 0.3], (2, 1))
    evidence = Evidence(
        scores * np.exp(rng.choice([0, 3]) * np.arange(4)), unfamiliar=unfamiliar, resting=resting
    )
    sections = find_sections(evidence)
    found = {name: mark for name, mark in sections.landmarks.items() if mark}
    assert all(evidence.voting[mark.image] and mark.confidence == "low" for mark in found.values())
    assert len(sections.organ()) == len(shown)
    assert first_entries(sections.organ()) == {name: mark.image for name, mark in found.items()}
    assert sorted([*found, *sections.absent]) == sorted(LANDMARKS)
    assert all(0 < mark.interval[0] <= mark.image <= mark.interval[1] < len(shown) for mark in found.values())


@pytest.mark.parametrize("seed", range(10))
def test_the_four_section_fit_is_the_exact_best(seed):
    labels = np.random.default_rng(seed).integers(4, size=14)
    cuts = [(a, b, c) for a in range(15) for b in range(a, 15) for c in range(b, 15)]
    best = max(np.sum(np.searchsorted(cut, np.arange(14), side="right") == labels) for cut in cuts)
    path = ordered_fit(np.eye(4)[labels])
    assert np.all(np.diff(path) >= 0)
    assert np.sum(path == labels) == best


def test_a_step_in_sure_small_bowel_scores_is_no_pylorus():
    scores = np.repeat([[0.01, 0.2, 0.78, 0.01], [0.01, 0.01, 0.95, 0.03]], [480, 320], axis=0)
    assert not any(find_sections(Evidence(scores)).landmarks.values())


def test_a_resting_capsule_counts_for_little():
    scores = np.eye(4)[course((S, 900), (B, 6000), (C, 1500), (B, 300), (C, 2000))]
    assert places(find_sections(Evidence(scores)))[2] == 6900
    resting = (np.arange(len(scores)) >= 6900) & (np.arange(len(scores)) < 8400)
    assert places(find_sections(Evidence(scores, resting=resting)))[2] == 8700


@pytest.mark.parametrize("card", range(4))
def test_title_cards_hold_no_landmark_and_raise_no_doubt(card):
    shown = course((card, 60), (S, 400), (card, 30), (B, 3000), (card, 60))
    cards = course((1, 60), (0, 400), (1, 30), (0, 3000), (1, 60)).astype(bool)
    sections = find_sections(Evidence(soft(shown), unfamiliar=cards))
    assert (places(sections), sections.doubtful, warnings(sections)) == ([None, 490, None], (), [])


@pytest.mark.parametrize("organ", [S, B, C])
def test_a_clip_of_one_organ_is_that_organ(organ):
    assert set(find_sections(Evidence(soft(course((organ, 800))))).organ()) == {organ}


def test_a_sound_classifiers_small_bowel_is_never_taken_for_a_miscalled_stomach():
    shown = course((B, 2800), (C, 100), (B, 300), (C, 1400))
    assert places(find_sections(Evidence(soft(shown)))) == [None, None, 3200]
