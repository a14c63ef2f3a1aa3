"""Exams as users have them (videos, folders, DICOM), with their clocks and positions."""

from villus.exams.burned import ClockFace, learn_clock_face, read_burned_clock
from villus.exams.clock import BASES, Clock, make_clock
from villus.exams.exam import Capture, Exam, open_exam
from villus.exams.finding import change_stamp, exam_name, find_exams, fingerprint
from villus.exams.notes import ScanNotes, SourceIndex
from villus.exams.positions import Positions, read_positions
from villus.exams.source import MAX_FRAMES
from villus.exams.timestamps import Readings, read_timestamps, readings_from_pairs

__all__ = [
    "BASES",
    "MAX_FRAMES",
    "Capture",
    "Clock",
    "ClockFace",
    "Exam",
    "Positions",
    "Readings",
    "ScanNotes",
    "SourceIndex",
    "change_stamp",
    "exam_name",
    "find_exams",
    "fingerprint",
    "learn_clock_face",
    "make_clock",
    "open_exam",
    "read_burned_clock",
    "read_positions",
    "read_timestamps",
    "readings_from_pairs",
]
