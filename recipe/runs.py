"""The Olympus frames in order, as stills: some to learn from, and all to measure lesions found in an exam."""

from collections import defaultdict
from pathlib import Path

import av

from villus.cores import ordered_map
from villus.imaging import encode_jpeg
from villus.labels.boxes import BOXES

Row = dict[str, str]
NORMAL_ONE_IN = 3


def unpack_runs(data: Path, work: Path, rows: list[Row]) -> list[Row]:
    """Write each of the `rows` of runs.csv as a picture, and give them as rows of a label table."""
    (work / "runs").mkdir(parents=True, exist_ok=True)
    by_patient = defaultdict(list)
    for row in rows:
        path = f"runs/{row['group']}_{row['source_frame']}.jpg"
        labels = {"path": path, "frame": row["source_frame"], "device": "olympus_ec_s10"}
        by_patient[row["group"]].append(row | labels)

    def unpack(frames: list[Row]) -> list[Row]:
        if not (work / frames[-1]["path"]).exists():
            with av.open(data / "runs" / f"{frames[0]['group']}.mp4") as video:
                for row, frame in zip(frames, video.decode(video=0), strict=True):
                    picture = encode_jpeg(frame.to_ndarray(format="rgb24"), quality=95)
                    (work / row["path"]).write_bytes(picture)
        return frames

    return [row for frames in ordered_map(unpack, by_patient.values()) for row in frames]


def to_learn_from(runs: list[Row], stills: list[Row]) -> list[Row]:
    """A share of the normal frames, and the lesions that have boxes: without those, compression would be a cue.

    A frame gets the organ of its run, if all the stills that were taken from that run agree on it.
    """
    by_name = {Path(row["path"]).name: row for row in stills}
    twins = [by_name.get(Path(row["path"]).name) for row in runs]
    organs = defaultdict(set)
    for row, still in zip(runs, twins, strict=True):
        if still:
            organs[row["group"], row["run"]].add(still["organ"])
    chosen = []
    for place, (row, still) in enumerate(zip(runs, twins, strict=True)):
        organ = organs[row["group"], row["run"]]
        labels = {"organ": min(organ) if len(organ) == 1 else ""}
        if row["findings"] == "none":
            if not still and place % NORMAL_ONE_IN == 0:
                chosen.append(row | labels)
        elif still and still[BOXES]:
            chosen.append(row | labels | {name: still[name] for name in ("findings", BOXES)})
    return chosen
