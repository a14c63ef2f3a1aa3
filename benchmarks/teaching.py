"""Does teaching harm a model? python benchmarks/teaching.py DATA WORK --model MODEL

Analyses the `val` patients into WORK, reviews them as their clinicians' labels would, teaches, and measures on
the exams that were not reviewed. A block of SEE-AI stills stands for an exam. With --speed STUDY it times
teaching from 20 copies of that study instead.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import villus
from villus.measures import flag_images
from villus.models import Model
from villus.pipeline.rescoring import as_rescored
from villus.readings import EDITS_FILE
from villus.studies import Edit, LabelEdit, LandmarkEdit, Study, open_studies
from villus.studies.episodes import Episode, Listing
from villus.tables import read_table
from villus.teaching import Taught

DRAWS = 10
KEY_FRAMES = ("4ab", "4ff", "5a5")
FEWEST_LISTED = 10  # A class with fewer listed frames gives no share.

Review = list[tuple[Study, Edit]]


@dataclass(frozen=True)
class Exam:
    """A study, and which of the model's findings each image truly shows."""

    study: Study
    truth: NDArray[np.bool_]
    lesion: NDArray[np.bool_]

    def verdicts(self) -> tuple[Review, Review]:
        """Acceptances of its true episodes, and rejections of its false ones."""
        classes, episodes = self.study.tasks["findings"].classes, Listing(self.study).episodes()
        true = [
            one
            for one in episodes
            if self.truth[self.study.image_at(one.best_frame), classes.index(one.label)]
        ]
        return (
            [(self.study, one.judged("accepted")) for one in true],
            [(self.study, one.judged("rejected")) for one in episodes if self.is_false(one)],
        )

    def is_false(self, episode: Episode) -> bool:
        return not self.lesion[
            self.study.image_at(episode.start) : self.study.image_at(episode.end) + 1
        ].any()


def outcome(exams: Sequence[Exam], model: Model | None) -> tuple[NDArray[np.bool_], int]:
    """For each image and class, whether it is a real lesion that is listed; and the number of false episodes."""
    listed, false = [], 0
    for exam in exams:
        study = as_rescored(exam.study, model) if model else exam.study
        listed.append(
            exam.truth & (flag_images(study.tasks, study.scores, study.seen, study.examined)["findings"] > 0)
        )
        false += sum(one.task == "findings" and exam.is_false(one) for one in Listing(study).episodes())
    return np.concatenate(listed), false


def prepare(data: Path, work: Path, model: Model) -> list[Exam]:
    table, runs = villus.read_labels(data / "labels.csv"), read_table(data / "runs.csv", "group").cells
    stills = read_table(data / "labels.csv", "path").cells
    findings = {Path(path).name: cell for path, cell in zip(stills["path"], stills["findings"], strict=True)}
    for row in np.flatnonzero(table.split == "val"):
        copy = work / "exams" / table.groups[row] / table.file(row).name
        if "seeai" in table.paths[row] and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(table.file(row), copy)
    videos = sorted(
        {group for group, split in zip(runs["group"], runs["split"], strict=True) if split == "val"}
    )
    paths = [*sorted((work / "exams").iterdir()), *(data / "runs" / f"{group}.mp4" for group in videos)]
    villus.analyze([data / "exams" / name for name in KEY_FRAMES], out=work / "studies", model=model)
    shutil.rmtree(work / "taught", ignore_errors=True)  # A run that was killed leaves these.
    for log in work.glob(f"studies/*/{EDITS_FILE}"):
        log.unlink()
    exams = []
    for study in (one.open() for one in villus.analyze(paths, out=work / "studies", model=model).studies):
        if study.scan.files:
            cells = np.array([findings[name] for name in study.scan.files])
        else:
            cells = np.array(runs["findings"])[np.array(runs["group"]) == study.name][study.frames]
        truth = [[name in cell.split("|") for name in model.tasks["findings"].classes] for cell in cells]
        exams.append(Exam(study, np.array(truth), cells != "none"))
    return exams


@contextmanager
def taught_from(review: Review, work: Path, **options: list[str]) -> Iterator[Taught]:
    """The edits and the model last as long as the block."""
    folders = list(dict.fromkeys(study.folder for study, _ in review))
    try:
        for study, edit in review:
            study.edit(edit)
        yield villus.teach(folders, out=work / "taught", **options)
    finally:
        shutil.rmtree(work / "taught", ignore_errors=True)
        for folder in folders:
            (folder / EDITS_FILE).unlink(missing_ok=True)


def trial(exams: Sequence[Exam], review: Review, work: Path) -> tuple[float, float, int, int, bool]:
    """In the other exams: the share that stays listed in the class that loses most, the share listed in all, and
    the false episodes before and after. Last, whether Villus would have used the head unasked."""
    reviewed = {study.name for study, _ in review}
    others = [exam for exam in exams if exam.study.name not in reviewed]
    with taught_from(review, work, force=["findings"]) as taught:
        (was, false), (now, false_now) = outcome(others, None), outcome(others, taught.model)
    enough = was.sum(axis=0) >= FEWEST_LISTED
    stay = (was & now).sum(axis=0)[enough] / was.sum(axis=0)[enough]
    return (
        stay.min(),
        now.sum() / was.sum(),
        false,
        false_now,
        "as asked" not in taught.tasks["findings"].note,
    )


def show(name: str, trials: Sequence[tuple[float, float, int, int, bool]]) -> None:
    stay, listed, false, false_now, used = np.array(trials).T
    print(
        f"{name}: at least {stay.min():.1%} stay in every class; listed lesion frames {listed.min() - 1:+.1%} to "
        f"{listed.max() - 1:+.1%}; false episodes {false.mean():.1f} to {false_now.mean():.1f}, fewer in "
        f"{(false_now < false).sum()} and more in {(false_now > false).sum()} of {len(trials)}; "
        f"used in {used.sum():.0f}",
        flush=True,
    )


def verdicts(exams: Sequence[Exam], work: Path) -> None:
    rng, judged = np.random.default_rng(0), [exam.verdicts() for exam in exams]
    ten, none, half = [], [], []
    for draw in range(DRAWS):
        order, true, false = rng.permutation(len(exams)), Review(), Review()
        for one in order:
            if min(len(true), len(false)) < 10:
                true, false = true + judged[one][0], false + judged[one][1]
        review = [some[place] for some in (true, false) for place in rng.permutation(len(some))[:10]]
        ten.append(trial(exams, review, work))
        # In turn a false alarm, and by mistake a real lesion.
        study, edit = (false, true)[draw % 2][0]
        frame = edit.model_dump()["frame"]
        none.append(
            trial(exams, [(study, LabelEdit(task="findings", label="none", start=frame, end=frame))], work)
        )
        half.append(trial(exams, [edit for one in order[::2] for some in judged[one] for edit in some], work))
    show("Ten accepted and ten rejected", ten)
    show("One frame labelled none", none)
    show("Half the exams wholly reviewed", half)


def landmarks(work: Path) -> None:
    """Each key-frame exam in turn has its landmarks confirmed, the pylorus three key frames late, and a new event."""
    studies = open_studies(*(work / "studies" / name for name in KEY_FRAMES))
    for study in studies:
        review: Review = [(study, LabelEdit(task="event", label="event", start=60, end=62))]
        for name, found in study.sections.landmarks.items():
            frame = found and int(study.frames[found.image + 3 * (name == "first_small_bowel")])
            review.append((study, LandmarkEdit(name=name, frame=frame)))
        for tasks in ([], ["organ", "event"]):
            with taught_from(review, work, tasks=tasks) as taught:
                changes = villus.preview(
                    *(one.folder for one in studies if one is not study), model=taught.model
                )
            moved = [
                (one.study, move.landmark, move.before, move.after) for one in changes for move in one.moved
            ]
            episodes = sum(
                episode.task == "findings" for one in changes for episode in (*one.gained, *one.lost)
            )
            print(f"{study.name}, tasks {tasks}: {episodes} findings' episodes changed; moved {moved}")


def speed(source: Path, work: Path) -> None:
    for copy in range(20):
        study = villus.open_study(shutil.copytree(source, work / "copies" / f"exam{copy}"))
        for name, share in (("first_small_bowel", 0.1), ("first_colon", 0.7)):
            study = study.edit(LandmarkEdit(name=name, frame=int(share * study.frames[-1]) + copy))
    start = time.perf_counter()
    subprocess.run(
        [
            sys.executable,
            "-m",
            "villus",
            "teach",
            work / "copies",
            "--task",
            "organ",
            "--out",
            work / "model",
        ],
        check=True,
    )
    print(f"20 studies of {study.images:,} images: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--speed", type=Path, metavar="STUDY")
    options = parser.parse_args()
    if options.speed:
        speed(options.speed, options.work)
    else:
        verdicts(
            prepare(options.data.resolve(), options.work, villus.load_model(options.model)), options.work
        )
        landmarks(options.work)
