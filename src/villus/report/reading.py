"""The reader's part of the report, in a clinician's words."""

import re
from dataclasses import dataclass
from datetime import datetime

from villus.readings import CHOICES, Form, Lewis, Stenosis, Tertile
from villus.report import phrases
from villus.studies import Episode, FindingReport, Study, Summary
from villus.studies.conclusions import share_words

TERTILES = ("first", "second", "third")
_LINE, _FEW_LINES = 50, 6
_COMMAND = re.compile(r" --\w|^Analys(e|ing) ")


@dataclass(frozen=True)
class Fact:
    """A line of the report. An `estimate` rests on something that only the model said."""

    title: str
    value: str
    detail: str = ""
    estimate: bool = False


def passage(study: Study, summary: Summary) -> list[Fact]:
    """Whether the capsule reached the colon, and its transit times."""
    colon = phrases.completeness(summary)
    facts = [Fact(colon.title, colon.value, colon.detail, not study.is_settled("first_colon"))]
    for name, (_, *ends) in phrases.TRANSITS.items():
        answer = phrases.transit(summary, name, with_range=False)
        estimate = bool(summary.transits[name]) and not all(study.is_settled(end) for end in ends)
        facts.append(Fact(answer.title, answer.value, answer.detail, estimate))
    return facts


def preparation(form: Form) -> str:
    """Such as `Good, adequate`. Empty if the reader said neither."""
    adequacy = {True: "adequate", False: "inadequate", None: None}[form.adequate]
    return ", ".join(filter(None, (form.preparation, adequacy))).capitalize()


def place(summary: Summary, one: Episode | FindingReport) -> str:
    """The organ and, in the small bowel, how far along."""
    organ = (one.organ or "organ unknown").replace("_", " ").capitalize()
    if one.tertile is None or one.transit_share is None:
        entry = summary.landmarks["first_small_bowel"]
        if one.organ == "small_bowel" and entry and entry.time_s is not None and one.time_s is not None:
            return f"{organ}, {phrases.duration((one.time_s - entry.time_s) / 60)} after entering it"
        return organ
    transit = summary.transits["small_bowel"]
    measure = "transit time" if transit and transit.minutes else "its images"
    return f"{organ}, {TERTILES[one.tertile - 1]} tertile ({share_words(one.transit_share)} of {measure})"


def moment(summary: Summary, frame: int, time_s: float | None) -> str:
    """A time with its frame, or the frame alone."""
    return f"Frame {frame:,}" if time_s is None else f"{phrases.time_shown(summary, time_s)}, frame {frame:,}"


def is_long(comment: str) -> bool:
    """Whether a comment would take more than a few lines under its picture."""
    return sum(1 + len(line) // _LINE for line in comment.splitlines()) > _FEW_LINES


def date(stamp: str) -> str:
    """A stored time, in this computer's time zone."""
    local = datetime.fromisoformat(stamp).astimezone()
    return f"{local.day} {local:%B %Y, %H:%M} ({local.tzname()})"


def lewis_rows(lewis: Lewis) -> list[tuple[str, str, int]]:
    """Each tertile and the stenosis: its name, what was seen, and its points."""
    rows = [
        (f"{name.capitalize()} tertile", _tertile(tertile), tertile.points)
        for name, tertile in zip(TERTILES, lewis.tertiles, strict=True)
    ]
    return [*rows, ("Stenosis", _stenosis(lewis.stenosis), lewis.stenosis.points if lewis.stenosis else 0)]


def _tertile(tertile: Tertile) -> str:
    villi, ulcers = "Normal villi", "No ulcer"
    if swollen := tertile.villi:
        villi = f"Oedematous villi: {_choices(extent=swollen.extent, villi_pattern=swollen.pattern)}"
    if seen := tertile.ulcers:
        ulcers = f"Ulcers: {_choices(ulcer_number=seen.number, extent=seen.extent, ulcer_size=seen.size)}"
    return f"{villi}. {ulcers}."


def _stenosis(stenosis: Stenosis | None) -> str:
    if stenosis is None:
        return "None."
    ulcerated = "ulcerated" if stenosis.ulcerated else "not ulcerated"
    traversed = "traversed" if stenosis.traversed else "not traversed"
    return f"{stenosis.number.capitalize()}, {ulcerated}, {traversed}."


def _choices(**chosen: str) -> str:
    return ", ".join(CHOICES[item][value].lower() for item, value in chosen.items())


def without_commands(warning: str) -> str:
    """A warning without its advice for the command line, which whoever reads a report cannot follow."""
    return " ".join(one for one in re.split(r"(?<=\.) ", warning) if not _COMMAND.search(one))
