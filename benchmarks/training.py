"""Memory and pace of training as the table grows: python benchmarks/training.py DATA WORK ROWS

The table repeats the real frames under linked folders, so it needs Linux or macOS. Training stops after 40 steps.
"""

import csv
import resource
import sys
import time
from contextlib import suppress
from itertools import count, islice
from pathlib import Path

import villus


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def write_table(data: Path, work: Path, rows: int) -> Path:
    with (data / "labels.csv").open(encoding="utf-8") as file:
        header, *real = csv.reader(file)
    work.mkdir(parents=True, exist_ok=True)
    for copy in range(rows // len(real) + 1):
        with suppress(FileExistsError):
            (work / str(copy)).symlink_to(data)
    repeated = (
        [f"{copy}/{path}", f"{copy}-{group}", *rest] for copy in count() for path, group, *rest in real
    )
    with (work / f"{rows}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(header)
        csv.writer(file).writerows(islice(repeated, rows))
    return work / f"{rows}.csv"


def main() -> None:
    data, work, rows = Path(sys.argv[1]).resolve(), Path(sys.argv[2]), int(sys.argv[3])
    path, times = write_table(data, work, rows), [time.perf_counter()]
    table = villus.read_labels(path)
    print(f"Reading {rows:,} rows: {time.perf_counter() - times[0]:.1f} s, peak {peak_mb():.0f} MB")

    def progress(step: str, done: int, total: int | None) -> None:
        times.append(time.perf_counter())
        if done == 40:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        villus.train(table, out=work / "model", settings=villus.Settings(batch_size=48), progress=progress)
    pace = 30 * 48 / (times[-1] - times[-31])
    print(
        f"First step after {times[1] - times[0]:.0f} s; then {pace:.0f} frames a second; peak {peak_mb():.0f} MB"
    )


if __name__ == "__main__":
    main()
