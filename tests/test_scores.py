"""The Lewis score and the CECDAI, against examples worked by hand from their published weights."""

import pytest
from pydantic import ValidationError

from villus.readings import Cecdai, Half, Lewis, Stenosis, Tertile, Ulcers, Villi


def tertile(villi=None, ulcers=None):
    return Tertile(
        villi=villi and Villi(**dict(zip(("extent", "pattern"), villi.split(), strict=True))),
        ulcers=ulcers and Ulcers(**dict(zip(("number", "extent", "size"), ulcers.split(), strict=True))),
    )


NORMAL = Tertile()
WORST = tertile("whole diffuse", "multiple whole large")


@pytest.mark.parametrize(
    ("tertiles", "stenosis", "score", "grade"),
    [
        ([NORMAL] * 3, None, 0, "normal_or_insignificant"),
        ([tertile("short patchy"), NORMAL, NORMAL], None, 112, "normal_or_insignificant"),
        # One small ulcer, 3 * 5 * 9, is the least that counts as mild.
        ([NORMAL, NORMAL, tertile(ulcers="single short small")], None, 135, "mild"),
        # 12 * 14 + 5 * 10 * 12
        ([NORMAL, tertile("long patchy", "few long medium"), NORMAL], None, 768, "mild"),
        # 20 * 17 + 10 * 5 * 9
        ([tertile("whole diffuse", "multiple short small"), NORMAL, NORMAL], None, 790, "moderate_to_severe"),
        # Tertiles are not added, nor is one's villi joined to another's ulcers.
        ([tertile("whole diffuse"), tertile("short single", "few short small"), NORMAL], None, 340, "mild"),
        # 14 * 2 * 7
        ([NORMAL] * 3, ("single", False, True), 196, "mild"),
        # 3 * 5 * 9 + 14 * 24 * 7
        ([tertile(ulcers="single short small")] * 3, ("single", True, True), 2487, "moderate_to_severe"),
        ([WORST] * 3, ("multiple", True, False), 7840, "moderate_to_severe"),
    ],
)
def test_lewis_score(tertiles, stenosis, score, grade):
    narrowed = stenosis and Stenosis(number=stenosis[0], ulcerated=stenosis[1], traversed=stenosis[2])
    lewis = Lewis(tertiles=tertiles, stenosis=narrowed)
    assert (lewis.score, lewis.grade) == (score, grade)


@pytest.mark.parametrize(
    ("proximal", "distal", "score"),
    [
        ((0, 0, 0), (0, 0, 0), 0),
        ((1, 2, 0), (4, 2, 1), 11),
        ((0, 0, 3), (3, 1, 0), 6),
        ((5, 3, 3), (5, 3, 3), 36),
    ],
)
def test_cecdai(proximal, distal, score):
    first, second = (Half(inflammation=a, extent=b, stricture=c) for a, b, c in (proximal, distal))
    assert Cecdai(proximal=first, distal=second).score == score


@pytest.mark.parametrize(
    ("kind", "items"),
    [
        (Half, {"inflammation": 6}),
        (Half, {"strictures": 1}),
        (Lewis, {"tertiles": [{}, {}]}),
        (Villi, {"extent": "long"}),
    ],
)
def test_an_item_that_the_score_lacks_is_refused(kind, items):
    with pytest.raises(ValidationError):
        kind(**items)
