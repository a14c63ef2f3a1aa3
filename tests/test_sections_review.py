import numpy as np
import pytest

from villus.errors import VillusError
from villus.sections import (
    UNKNOWN,
    Landmark,
    Sections,
    describe_landmarks,
    describe_warnings,
    no_sections,
    review,
    transits,
)
from villus.sections.result import assemble, first_entries
from villus.vocabulary import LANDMARKS

HALF_SECONDS = np.arange(1000) / 2


def held_five(image):
    return f"frame {5 * image:,}"


def automatic(*runs, confidence="high", cut_short=False):
    organ = np.repeat(*np.array(runs or [(0, 40), (1, 120), (2, 600), (3, 240)]).T)
    found = {
        name: Landmark(image=image, interval=(image - 10, image + 10), confidence=confidence)
        for name, image in first_entries(organ).items()
    }
    return assemble(organ, found, method="test", cut_short=cut_short)


def test_a_confirmed_landmark_moves_its_section_and_leaves_the_others():
    edited = review(automatic(), confirmed={"first_colon": 900})
    assert edited.landmarks["first_colon"] == Landmark(
        image=900, interval=(900, 900), confidence="confirmed", rough=False, clear=True
    )
    assert edited.landmarks["first_small_bowel"] == automatic().landmarks["first_small_bowel"]
    assert np.bincount(edited.organ()).tolist() == [40, 120, 740, 100]


def test_an_automatic_landmark_in_the_way_is_moved_and_made_low():
    valve = review(automatic(), confirmed={"first_small_bowel": 800}).landmarks["first_colon"]
    assert valve == Landmark(image=801, interval=(801, 999), confidence="low")
    assert review(automatic(), confirmed={"first_small_bowel": 999}).absent == {"first_colon": "not_reached"}


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (
            {"confirmed": {"first_stomach": 500, "first_colon": 500}},
            "first colon image at frame 2,500 must come after the first stomach",
        ),
        ({"confirmed": {"first_colon": 1000}}, "from frame 0 to frame 4,995"),
        ({"removed": ["pylorus"]}, "no landmark 'pylorus'"),
        ({"returns": [(900, 1001, 2)]}, "cannot be marked"),
    ],
)
def test_impossible_edits_are_refused(edits, message):
    with pytest.raises(VillusError, match=message):
        review(automatic(), **edits, where=held_five)


def test_warnings_stored_with_image_numbers_are_told_in_frames():
    stored = automatic((1, 100), (2, 100), (1, 100), (2, 1700)).model_dump(exclude={"possible"})
    stored["doubtful"] = ["first_colon"]
    stored["warnings"] = [
        "13% of the organ scores contradict the anatomical order, so every landmark needs checking.",
        "The capsule may enter the colon near image 1,800, but a run of wrong scores would look the same.",
        "The capsule seems to go back into the stomach between images 200 and 299. The landmark is its first.",
    ]
    sections = Sections.model_validate(stored)
    general, possible, back = describe_warnings(sections, held_five)
    assert general == stored["warnings"][0]
    assert "colon near frame 9,000," in possible
    assert "between frame 1,000 and frame 1,495" in back
    assert Sections.model_validate_json(sections.model_dump_json()) == sections
    assert describe_warnings(review(sections, confirmed={"first_colon": 1900}), held_five) == [back]


def test_removing_the_valve_leaves_a_lower_bound():
    edited = review(automatic(), removed=["first_colon"])
    assert edited.absent == {"first_colon": "removed"}
    transit = transits(edited, HALF_SECONDS)["small_bowel"]
    assert (transit.status, transit.images, transit.minutes) == ("at_least", None, None)
    assert (transit.at_least_images, transit.at_least_minutes) == (839, pytest.approx(839 / 120, abs=1e-3))


def test_a_reader_can_add_a_return_and_take_one_away():
    sections = automatic((1, 100), (2, 100), (1, 100), (2, 500), (3, 200))
    edited = review(sections, returns=[(200, 300, 2), (850, 900, 2)])
    assert [(run.start, run.stop, run.organ) for run in edited.returns] == [(850, 900, 2)]
    assert edited.landmarks == sections.landmarks


def test_without_an_organ_head_only_settled_stretches_get_an_organ():
    edited = review(no_sections(1000), confirmed={"first_small_bowel": 100, "first_colon": 700})
    assert [(run.start, run.organ) for run in edited.runs] == [(0, UNKNOWN), (100, 2), (700, 3)]
    times = transits(edited, HALF_SECONDS)
    assert times["gastric"] is None
    assert (times["small_bowel"].status, times["small_bowel"].minutes) == ("complete", 5)


@pytest.mark.parametrize("seed", range(100))
def test_any_edits_keep_landmarks_in_order_and_organs_in_step(seed):
    rng = np.random.default_rng(seed)
    organs = np.sort(rng.choice(4, rng.integers(1, 5), replace=False))
    sections = automatic(*((organ, 50) for organ in organs))
    fate = rng.integers(3, size=3)
    images = np.sort(rng.choice(np.arange(1, sections.images), 3, replace=False)).tolist()
    confirmed = {name: image for name, image, one in zip(LANDMARKS, images, fate, strict=True) if one == 1}
    removed = [name for name, one in zip(LANDMARKS, fate, strict=True) if one == 2]
    edited = review(sections, confirmed=confirmed, removed=removed, returns=[(0, 30, int(rng.integers(4)))])
    found = {name: mark.image for name, mark in edited.landmarks.items() if mark}
    assert first_entries(edited.organ()) == found
    assert confirmed.items() <= found.items()
    assert all(edited.absent[name] == "removed" for name in removed)
    assert all(
        one is None or (one.images or one.at_least_images or 0) >= 0
        for one in transits(edited, None).values()
    )


def test_transit_times_carry_a_range_and_a_status():
    gastric = transits(automatic(), HALF_SECONDS)["gastric"]
    assert (gastric.status, gastric.images, gastric.minutes) == ("complete", 120, 1)
    assert (gastric.range_images, gastric.range_minutes) == ((100, 140), (0.833, 1.167))
    assert transits(automatic(confidence="low"), HALF_SECONDS)["gastric"].status == "provisional"
    unclocked = transits(automatic(confidence="low"), np.full(1000, np.nan))["gastric"]
    assert (unclocked.status, unclocked.provisional, unclocked.minutes, unclocked.images) == (
        "no_clock",
        True,
        None,
        120,
    )


def test_an_organ_that_was_not_seen_has_no_transit_and_a_late_start_gives_a_bound():
    assert transits(automatic((2, 700), (3, 300)), HALF_SECONDS)["gastric"] is None
    assert transits(automatic((0, 40), (1, 960)), HALF_SECONDS)["small_bowel"] is None
    assert transits(automatic((1, 240), (2, 760)), HALF_SECONDS)["gastric"].at_least_minutes == 2


def test_landmarks_are_reported_in_source_frames():
    reports = describe_landmarks(
        automatic((1, 160), (2, 840), confidence="low"), 5 * np.arange(1000), HALF_SECONDS
    )
    assert reports["first_stomach"] is None
    assert reports["first_small_bowel"].model_dump(mode="json") == {
        "frame": 800,
        "time_s": 80,
        "interval": [750, 850],
        "confidence": "low",
        "rough": True,
        "clear": False,
    }


def test_a_lower_bound_uses_as_much_of_the_organ_as_the_clock_covers():
    clock = np.where(np.arange(1000) <= 840, HALF_SECONDS, np.nan)
    assert transits(automatic((1, 240), (2, 760)), clock)["small_bowel"].at_least_minutes == 5


def test_only_a_reader_can_settle_that_the_colon_was_not_reached():
    sections, pylorus = automatic((1, 240), (2, 760)), {"first_small_bowel": 240}
    assert transits(review(sections, confirmed=pylorus), None)["small_bowel"].provisional
    settled = review(sections, confirmed=pylorus, removed=["first_colon"])
    assert not transits(settled, None)["small_bowel"].provisional
