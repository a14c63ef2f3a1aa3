"""The cost of one edit, against the length of the log: `python benchmarks/edits.py STUDY`. It works on a copy."""

import itertools
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx

import villus
from villus.readings import Entry, LabelEdit
from villus.studies import Study

LENGTHS = (10, 1000, 10_000)


def label(study: Study, number: int) -> LabelEdit:
    frame = int(study.frames[number % study.images])
    if number % 20:
        return LabelEdit(task="motility", label="wall", start=frame, end=frame)
    return LabelEdit(task="findings", label="polyp", start=frame, end=frame)


def median_ms(edit: Callable[[int], object], settle: Callable[[], None] = lambda: None) -> float:
    times = []
    for number in range(15):
        settle()
        start = time.perf_counter()
        edit(number)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def from_python(folder: Path) -> float:
    study = villus.open_study(folder)

    def edit(number: int) -> None:
        nonlocal study
        study = study.edit(label(study, number))

    return median_ms(edit)


def through_the_server(folder: Path) -> float:
    """As the page does it: each request says which labels it already has."""
    study = villus.open_study(folder)
    with villus.view(folder, browser=False) as reader:
        address = urlsplit(reader.url)
        headers = {"Authorization": f"token {parse_qs(address.query)['token'][0]}"}
        with httpx.Client(
            base_url=f"http://{address.netloc}/api", headers=headers, trust_env=False, timeout=None
        ) as page:
            path = f"/studies/{page.get('/status').json()['studies'][0]}"
            held = {"known": 0, "last": ""}

            def hold(state: dict) -> None:
                held.update(known=state["labels_kept"] + len(state["labels"]), last=state["labels_version"])

            def edit(number: int) -> None:
                hold(page.post(f"{path}/edits", params=held, json=label(study, number).model_dump()).json())

            hold(page.get(path).json())

            def settle() -> None:
                """An edit that comes while the report is being rebuilt waits for that, which is not timed here."""
                while page.get("/status").json()["refreshing"]:
                    time.sleep(0.05)

            return median_ms(edit, settle)


def main() -> None:
    print("Edits in the log   Python, ms   The page's request, ms")
    for length in LENGTHS:
        with tempfile.TemporaryDirectory() as scratch:
            study = villus.open_study(shutil.copytree(sys.argv[1], Path(scratch, "study")))
            edits = map(label, itertools.repeat(study), range(length))
            study.edits.append(*(Entry(fingerprint=study.fingerprint, edit=edit) for edit in edits))
            print(
                f"{length:>16,} {from_python(study.folder):>12.1f} {through_the_server(study.folder):>24.1f}"
            )


if __name__ == "__main__":
    main()
