"""Readings of the capsule's clock, from a table or typed in."""

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import FiniteFloat, NonNegativeInt, model_validator

from villus.errors import TableError
from villus.exams.source import MAX_FRAMES
from villus.files import StrPath
from villus.imaging import natural_key
from villus.midnight import DAY_S, past_midnight
from villus.records import Record
from villus.tables import Table, Times, parse_times, read_table
from villus.tables.values import BadCell

LONGEST_EXAM_S = 48 * 3600
FRAME_COLUMNS = ("frame", "frames", "frame_number", "frame_no", "frame_nr", "frame_index", "frame_id")
FILE_COLUMNS = ("file", "filename", "file_name", "path")
_LONGEST_NAME = 255
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
}
_STEMS = ("time", "timestamp", "time_stamp", "capture_time", "elapsed", "elapsed_time", "clock", "t")
TIME_COLUMNS = {
    **{f"{stem}_{unit}": seconds for stem in _STEMS for unit, seconds in _UNITS.items()},
    **dict.fromkeys((*_STEMS, "timestamps", "datetime", "date_time", "time_of_day", "time_hh_mm_ss"), 1.0),
    **{unit: _UNITS[unit] for unit in ("seconds", "milliseconds", "minutes")},
}
"""Each name that a column of times may have, with the seconds in its unit."""


class Readings(Record):
    """What the clock read at some frames, or at some of a folder's files. It holds no date."""

    frames: list[NonNegativeInt] = []  # noqa: RUF012 (pydantic copies defaults)
    seconds: list[FiniteFloat]
    files: list[str] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _one_time_each(self) -> Self:
        if len(self.frames) + len(self.files) != len(self.seconds) or (self.frames and self.files):
            raise ValueError("there must be one time for each frame, or one for each file")
        return self


def read_timestamps(path: StrPath) -> Readings:
    """Read a table of `frame` (from 0) or `file`, and a time. Rows without a time are passed over."""
    table = read_table(
        path, ("frame", *FILE_COLUMNS, *FRAME_COLUMNS), ("time", "time_s", "time_ms", *TIME_COLUMNS)
    )
    times = time_column(table)
    rows = np.flatnonzero(~np.isnan(times.seconds))
    if len(rows) < 2:
        raise TableError(
            f"{table.path.name} gives fewer than two times. Give at least two frames with theirs."
        )
    if column := table.find(*FRAME_COLUMNS):
        return _by_frame(frame_column(table, column, rows), times, rows, table.where)
    cells = table.cells[table.find(*FILE_COLUMNS) or ""]
    names = [cells[row].replace("\\", "/").rpartition("/")[2][:_LONGEST_NAME] for row in rows]
    order = sorted(range(len(rows)), key=lambda place: natural_key(names[place]))
    return Readings(
        files=[names[place] for place in order], seconds=rising(times, rows[order], table.where).tolist()
    )


def readings_from_pairs(pairs: Iterable[tuple[int, str | float]]) -> Readings:
    """Readings from typed (frame, time) pairs, with times as `HH:MM:SS` or as seconds."""
    pairs = list(pairs)
    frames = [int(frame) for frame, _ in pairs]

    def where(row: int) -> str:
        return f"Frame {frames[row]}"

    try:
        times = parse_times([str(time) for _, time in pairs])
    except BadCell as error:
        raise TableError(f"{where(error.row)}: {error}") from error
    for row, frame in enumerate(frames):
        if not 0 <= frame < MAX_FRAMES or np.isnan(times.seconds[row]):
            raise TableError(f"{where(row)}: give a frame of the exam, counted from 0, and its time.")
    return _by_frame(np.array(frames, np.int64), times, np.arange(len(frames)), where)


def time_column(table: Table) -> Times:
    """The table's times in seconds, whatever their unit."""
    column = table.find(*TIME_COLUMNS) or ""
    times = table.times(column)
    return Times(times.seconds * TIME_COLUMNS[column], "seconds") if times.kind == "seconds" else times


def frame_column(table: Table, column: str, rows: NDArray[np.intp]) -> NDArray[np.int64]:
    frames = table.numbers(column, whole=True)[rows]
    if not (valid := (frames >= 0) & (frames < MAX_FRAMES)).all():
        row = rows[valid.argmin()]
        raise TableError(
            f"{table.where(row)}: '{table.cells[column][row]}' is not a frame. Frames count from 0; "
            "correct the cell or delete the row."
        )
    return frames.astype(np.int64)


def rising(times: Times, rows: NDArray[np.intp], where: Callable[[int], str]) -> NDArray[np.float64]:
    """These rows' seconds, carried past midnight and without their date. They must not fall."""
    seconds = times.seconds[rows]
    if not len(rows):
        return seconds
    if times.kind == "clock":
        _check_afternoon(seconds, rows, where)
        seconds = past_midnight(seconds)
    elif times.kind == "date" or seconds[0] > 1e9:  # Unix time is a date too.
        seconds = np.round(seconds - seconds[0] // DAY_S * DAY_S, 6)
    if (falls := seconds[1:] < seconds[:-1]).any():
        place = falls.argmax()
        raise TableError(
            f"{where(rows[place + 1])}: the clock runs backwards, by "
            f"{float(seconds[place]) - float(seconds[place + 1]):g} s. Correct this time or the one before."
        )
    if (span := float(seconds[-1]) - float(seconds[0])) > LONGEST_EXAM_S:
        raise TableError(
            f"{where(rows[-1])}: this time makes the exam {span / DAY_S:.3g} days long. Check the times; "
            "if they are milliseconds, name their column time_ms."
        )
    return seconds


def _check_afternoon(
    seconds: NDArray[np.float64], rows: NDArray[np.intp], where: Callable[[int], str]
) -> None:
    """After 12:30, 01:00 is as likely from a 12-hour clock as from the next night."""
    earlier, later = seconds[:-1], seconds[1:]
    if (unclear := (earlier < 13 * 3600) & (earlier - later > 6 * 3600) & (later >= 3600)).any():
        place = unclear.argmax()
        hour, rest = divmod(int(later[place]), 3600)
        minutes = f"{rest // 60:02}:{rest % 60:02}"
        raise TableError(
            f"{where(rows[place + 1])}: {hour:02}:{minutes} could be in the afternoon or on the next day. "
            f"Write {hour + 12}:{minutes} for the afternoon, or {hour + 24}:{minutes} for the next day."
        )


def _by_frame(
    frames: NDArray[np.int64], times: Times, rows: NDArray[np.intp], where: Callable[[int], str]
) -> Readings:
    order = np.argsort(frames, kind="stable")
    frames, rows = frames[order], rows[order]
    repeated = np.diff(frames, prepend=-1) == 0
    if (clashes := repeated & (times.seconds[rows] != np.roll(times.seconds[rows], 1))).any():
        place = clashes.argmax()
        raise TableError(f"{where(rows[place])}: frame {frames[place]} already has another time. Keep one.")
    return Readings(frames=frames[~repeated].tolist(), seconds=rising(times, rows[~repeated], where).tolist())
