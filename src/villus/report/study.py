"""`report.html`: one exam, for a clinician."""

from functools import partial

from villus.readings import FINDINGS_TASK
from villus.report import phrases
from villus.report.page import data_uri, render
from villus.report.timeline import EVENT_COLOURS, ORGAN_COLOURS, Timeline
from villus.studies import Episode, Study, Summary
from villus.studies.pictures import pictures
from villus.studies.summary import NOT_ENDOSCOPY

PICTURED = 16
_LISTED = 84
_BOX_MARGIN = 0.02
_FINDINGS_PICTURED = 200


def study_report(study: Study, summary: Summary) -> str:
    """The page, with its pictures inlined."""
    timeline, content = Timeline(study), study.content
    shown = _for_report(summary)
    pictured = [one for place, one in enumerate(shown) if place < PICTURED or one.verdict == "accepted"]
    strips = {name: _around(study, mark.image) for name, mark in study.sections.landmarks.items() if mark}
    found = [one.frame for one in summary.findings[:_FINDINGS_PICTURED]]
    wanted = [
        *found,
        *(one.best_frame for one in pictured),
        *(frame for strip in strips.values() for _, frame in strip),
    ]
    events = [name for name in EVENT_COLOURS if name in content.classes]
    thirds = summary.measures.small_bowel_thirds or []
    stretches = []
    for organ, stretch in (summary.measures.sections or {"whole exam": summary.measures.exam}).items():
        stretches.append((organ, stretch, False))
        if organ == "small_bowel":
            stretches += [
                (f"{name} third", third, True)
                for name, third in zip(("first", "middle", "last"), thirds, strict=False)
            ]
    return render(
        "villus.report",
        "study.html",
        summary=summary,
        say=phrases,
        timeline=timeline,
        organ_colours=ORGAN_COLOURS,
        event_colours=EVENT_COLOURS,
        events=events,
        clean_area=None if content.clean is None else timeline.areas({"clean": content.clean})["clean"],
        event_areas=timeline.areas({name: content.showing(name) for name in events}) if events else {},
        stretches=stretches,
        pictured=pictured,
        outline=partial(_outline, study),
        findings_pictured=_FINDINGS_PICTURED,
        listed=shown[len(pictured) :][:_LISTED],
        unlisted=max(0, len(shown) - len(pictured) - _LISTED),
        strips=strips,
        pictures={
            frame: data_uri(jpeg, "jpeg") for frame, jpeg in pictures(study, wanted, vouched=found).items()
        },
        severe=NOT_ENDOSCOPY,
    )


def _for_report(summary: Summary) -> list[Episode]:
    """Those that have not become findings: accepted events, then the strongest; a rejected one only for its comment."""
    order = {"accepted": 0, None: 1, "rejected": 2}
    episodes = [one for one in summary.episodes if (one.task, one.verdict) != (FINDINGS_TASK, "accepted")]
    return sorted(
        (one for one in episodes if one.verdict != "rejected" or one.comment),
        key=lambda one: order[one.verdict],
    )


def _outline(study: Study, episode: Episode) -> str | None:
    """Where an episode's box lies on its picture, as CSS. It is a little wider, so as to hide none of the lesion."""
    field = study.index.field_at(episode.best_frame)
    if not (episode.box and field):
        return None
    left, top, right, bottom = episode.box
    gaps = (
        (top - field.top) / field.height,
        1 - (right - field.left) / field.width,
        1 - (bottom - field.top) / field.height,
        (left - field.left) / field.width,
    )
    return "inset: " + " ".join(f"{max(0, gap - _BOX_MARGIN):.1%}" for gap in gaps)


def _around(study: Study, image: int) -> list[tuple[int, int]]:
    """(images from the landmark, frame) for the pictures beside it."""
    reach = min(30, max(3, study.images // 100))
    steps = sorted({-reach, -max(2, reach // 4), -1, 0, max(1, reach // 12), max(2, reach // 4), reach})
    return [(step, int(study.frames[image + step])) for step in steps if 0 <= image + step < study.images]
