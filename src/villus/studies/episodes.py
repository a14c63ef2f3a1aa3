"""A study's episodes, with the reader's verdicts."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from villus.measures import Flagged, find_episodes
from villus.records import Record
from villus.studies.edits import EpisodeEdit
from villus.studies.study import Study
from villus.vocabulary import ORGANS


class Episode(Record):
    """Frames to review. `start` and `end` are both included."""

    rank: int
    task: str
    label: str
    also: list[str]
    """Other classes that the same frames pass for."""
    start: int
    end: int
    best_frame: int
    images: int
    """How many of its images pass the threshold; 0 for one that only the reader's verdict keeps."""
    probability: float | None
    time_s: float | None
    organ: str | None
    transit_share: float | None
    """How far through the small-bowel transit, from 0 to 1."""
    verdict: Literal["accepted", "rejected"] | None
    comment: str


def list_episodes(study: Study, organ: NDArray[np.int8], share: NDArray[np.float64]) -> list[Episode]:
    """A verdict follows its frame into whichever episode of that class a new analysis puts it.

    What the reader accepted or commented on stays listed even if the model no longer flags it.
    """
    found = find_episodes(study.tasks, study.scores, study.seen)
    by_class: dict[tuple[str, str], list[int]] = {}
    for place, episode in enumerate(found):
        by_class.setdefault((episode.task, episode.label), []).append(place)
    verdicts: dict[int, EpisodeEdit] = {}
    for edit in study.edits_of(EpisodeEdit):
        image, places = study.image_at(edit.frame), by_class.setdefault((edit.task, edit.label), [])
        place = next((one for one in places if found[one].start <= image < found[one].stop), len(found))
        if place == len(found):
            start, stop = study.image_at(edit.start), study.image_at(edit.end) + 1
            found.append(Flagged(edit.task, edit.label, start, stop, image, 0, np.nan, 0, []))
            places.append(place)
        earlier = verdicts.get(place)
        if earlier and earlier.frame != edit.frame and found[place].best != image:
            # Two reviewed episodes have become one. An acceptance and both comments survive that.
            verdict = "accepted" if "accepted" in (earlier.verdict, edit.verdict) else edit.verdict
            comment = "\n".join(dict.fromkeys(filter(None, (earlier.comment, edit.comment))))
            edit = edit.model_copy(update={"verdict": verdict, "comment": comment})
        verdicts[place] = edit

    episodes: list[Episode] = []
    for place, one in enumerate(found):
        said = verdicts.get(place)
        if one.flagged or (said and (said.verdict == "accepted" or said.comment)):
            episodes.append(
                Episode(
                    rank=len(episodes) + 1,
                    task=one.task,
                    label=one.label,
                    also=one.also,
                    start=int(study.frames[one.start]),
                    end=int(study.frames[one.stop - 1]),
                    best_frame=int(study.frames[one.best]),
                    images=one.flagged,
                    probability=_number(one.probability),
                    time_s=_number(study.clock.time_s[one.best]),
                    organ=ORGANS[organ[one.best]] if organ[one.best] >= 0 else None,
                    transit_share=_number(share[one.best]),
                    verdict=said.verdict if said else None,
                    comment=said.comment if said else "",
                )
            )
    return episodes


def _number(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)
