"""One DICOM file: where its frames lie, and their pixels.

Only the attributes in `_TAGS` are parsed. No message quotes a value, nor pydicom, whose messages may.
"""

import io
import struct
import threading
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate
from pydicom.filereader import read_file_meta_info
from pydicom.pixels import apply_color_lut, as_pixel_options, convert_color_space, get_decoder

from villus.errors import ExamError
from villus.exams.source import check_count, check_size
from villus.imaging import Pixels

_TAGS = [
    *("SamplesPerPixel", "PhotometricInterpretation", "PlanarConfiguration", "NumberOfFrames", "Rows"),
    *("Columns", "BitsAllocated", "BitsStored", "PixelRepresentation", "InstanceNumber", "Manufacturer"),
    *("AcquisitionDateTime", "AcquisitionDate", "AcquisitionTime", "ContentDate", "ContentTime"),
    *("FrameTimeVector", "PerFrameFunctionalGroupsSequence"),
    *("PatientID", "SeriesInstanceUID"),  # Compared, to refuse a folder that mixes exams, and not kept.
    *(
        f"{c}PaletteColorLookupTable{part}"
        for c in ("Red", "Green", "Blue")
        for part in ("Descriptor", "Data")
    ),
]
# pydicom has no decoder for these without further packages. FFmpeg has.
_BY_FFMPEG = {uid.JPEGLossless: "mjpeg", uid.JPEGLosslessSV1: "mjpeg"} | dict.fromkeys(
    uid.JPEGLSTransferSyntaxes, "jpegls"
)
_BY_PILLOW = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEG2000Lossless, uid.JPEG2000)
_KNOWN = {
    *(uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.RLELossless),
    *_BY_FFMPEG,
    *_BY_PILLOW,
    *uid.MPEGTransferSyntaxes,
}
_ITEM, _END = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_FRAME_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff")
_WARNINGS = threading.RLock()  # Python's warning filters are shared by all threads.


class NoPixels(ExamError):
    """A sound DICOM file that holds no image, such as a report."""


@contextmanager
def discreetly(path: Path) -> Iterator[None]:
    """Turn whatever pydicom raises into one message, and keep its warnings off the terminal."""
    try:
        with _WARNINGS, warnings.catch_warnings(action="ignore"):
            yield
    except (ExamError, FileNotFoundError, PermissionError):
        raise
    except Exception:  # Its parsers pass on errors of every kind.
        raise ExamError(f"{path} is not a readable DICOM image. Export it again.") from None


@dataclass(frozen=True, slots=True)
class DicomFile:
    path: Path
    syntax: uid.UID
    options: dict[str, Any]
    """The frames' layout, as pydicom's decoders take it."""
    frames: int
    start: int
    """Where the pixel data begins."""
    palette: Pixels | None

    @property
    def is_video(self) -> bool:
        return self.syntax in uid.MPEGTransferSyntaxes

    @property
    def _frame_bytes(self) -> int:
        layout = self.options
        samples = 2 if layout["photometric_interpretation"] == "YBR_FULL_422" else layout["samples_per_pixel"]
        return int(layout["rows"] * layout["columns"] * samples * layout["bits_allocated"] // 8)

    def offsets(self) -> NDArray[np.int64]:
        """Where each frame that the file really holds begins."""
        size = self.path.stat().st_size
        if not self.syntax.is_encapsulated:
            return np.arange(self.start, size, self._frame_bytes)[: self.frames]
        with self.path.open("rb") as file:
            items = _items(file, self.start, size)
            start, length = next(items, (size, 0))
            if length == 4 * self.frames and start + length <= size:  # A table of offsets outlives damage.
                table = np.frombuffer(file.read(length), "<u4").astype(np.int64)
                if table[0] == 0 and (np.diff(table) > 0).all():
                    return table[table < size - start - length] + start + length
            found = [(start - 8, file.read(3) in _FRAME_STARTS) for start, _ in items]
        whole = len(found) == self.frames or self.syntax == uid.RLELossless
        return np.array([start for start, first in found if first or whole][: self.frames], np.int64)

    def pixels(self, offset: int, stop: int | None = None) -> Pixels:
        """The frame between two offsets, as 8-bit RGB."""
        with self.path.open("rb") as file:
            if self.syntax.is_encapsulated:
                stop = min(stop or 2**62, offset + 4 * self._frame_bytes + 2**20)
                data = b"".join(file.read(length) for _, length in _items(file, offset, stop))
            else:
                file.seek(offset)
                data = file.read(self._frame_bytes)
        colours = self.options["photometric_interpretation"]
        try:
            values = self._decode(data, colours)
            if self.palette is not None:
                return self.palette[values]
            if values.dtype != np.uint8:
                values = (values >> max(0, self.options["bits_stored"] - 8)).clip(0, 255).astype(np.uint8)
            values = 255 - values if colours == "MONOCHROME1" else values
            shape = (self.options["rows"], self.options["columns"], 3)
            return (values if values.ndim == 3 else np.repeat(values[..., None], 3, axis=2)).reshape(shape)
        except Exception:  # Each decoder has errors of its own.
            raise ExamError(f"A frame of {self.path} cannot be decoded. Export it again.") from None

    def _decode(self, data: bytes, colours: str) -> NDArray[Any]:
        if self.syntax in _BY_FFMPEG:
            import av

            decoder = av.CodecContext.create(_BY_FFMPEG[self.syntax], "r")
            assert isinstance(decoder, av.VideoCodecContext)
            most = (self.options["rows"] + 64) * (self.options["columns"] + 64)
            decoder.options = {"max_pixels": str(most), "err_detect": "explode"}
            frame = decoder.decode(av.Packet(data))[0]
            pixels = frame.to_ndarray(format="rgb24", threads=1)
            unconverted = frame.format.is_rgb and colours.startswith("YBR")
            return convert_color_space(pixels, "YBR_FULL", "RGB") if unconverted else pixels
        if self.syntax in _BY_PILLOW:
            with Image.open(io.BytesIO(data), formats=("JPEG", "JPEG2000")) as image:
                if image.size != (self.options["columns"], self.options["rows"]):
                    raise ValueError("not the size that the header gives")
                if image.format == "JPEG" and (colours != "RGB" or "jfif" in image.info):
                    return np.asarray(image)  # libjpeg converts YBR several times as fast as pydicom.
        with discreetly(self.path):
            source = encapsulate([data]) if self.syntax.is_encapsulated else data
            return get_decoder(self.syntax).as_array(source, **self.options)[0]

    def video(self) -> BinaryIO:
        """The embedded MPEG stream, as a file of its own."""
        return io.BufferedReader(_Fragments(self.path, self.start))


def read_header(path: Path) -> tuple[DicomFile, Dataset]:
    """Touch the data set's values only inside `discreetly`: pydicom parses them on first use."""
    with discreetly(path), path.open("rb") as file:
        syntax = uid.UID(read_file_meta_info(path).TransferSyntaxUID)
        if syntax not in _KNOWN:
            form = syntax.name if syntax in uid.AllTransferSyntaxes else "a private form"
            raise ExamError(f"{path} is stored as {form}. Export it as JPEG, MPEG or uncompressed DICOM.")
        header = dcmread(file, stop_before_pixels=True, specific_tags=_TAGS)
        element = file.read(8)
        if element[4:6] in (b"OB", b"OW", b"UN") and not syntax.is_implicit_VR:
            file.read(4)  # Some files say that they name their types, and do not.
        if element[:4] not in (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10"):
            raise NoPixels(f"{path} holds no image, or is cut short before it. Export the exam's images.")
        options = as_pixel_options(header, pixel_keyword="PixelData", pixel_vr=element[4:6].decode("latin-1"))
        frames, options["number_of_frames"] = max(1, int(options["number_of_frames"])), 1
        check_size(path, int(options["columns"]), int(options["rows"]))
        check_count(path, frames)
        if options["bits_allocated"] not in (8, 16) or options["samples_per_pixel"] not in (1, 3):
            raise ExamError(f"{path} holds no 8- or 16-bit colour or grey image. Export it as RGB.")
        options.setdefault("planar_configuration", 0)
        palette = None
        if options["photometric_interpretation"] == "PALETTE COLOR":
            table = apply_color_lut(np.arange(2 ** options["bits_allocated"]), header)[:, :3]
            palette = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
        return DicomFile(path, syntax, options, frames, file.tell(), palette), header


def _items(file: BinaryIO, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Each fragment's start and length, as far as the file is whole. pydicom's walk gives all or nothing."""
    while start + 8 <= stop:
        file.seek(start)
        head = file.read(8)
        if len(head) < 8 or head[:4] != _ITEM:
            return
        length = min(struct.unpack("<I", head[4:])[0], stop - start - 8)
        yield start + 8, length
        start += 8 + length


class _Fragments(io.RawIOBase):
    """The fragments that follow the offset table, joined without being read into memory."""

    def __init__(self, path: Path, start: int) -> None:
        self._file = path.open("rb")
        self._spans = list(_items(self._file, start, path.stat().st_size))[1:]
        self._starts = list(accumulate((length for _, length in self._spans), initial=0))
        self._place = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = max(0, offset + (0, self._place, self._starts[-1])[whence])
        return self._place

    def readinto(self, buffer: Any) -> int:
        span = bisect_right(self._starts, self._place) - 1
        if span == len(self._spans):
            return 0
        self._file.seek(self._spans[span][0] + self._place - self._starts[span])
        count = self._file.readinto(memoryview(buffer)[: self._starts[span + 1] - self._place])
        self._place += count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


def ends_properly(file: DicomFile) -> bool:
    """Whether encapsulated pixel data reaches its closing mark."""
    with file.path.open("rb") as stream:
        for start, length in _items(stream, file.start, file.path.stat().st_size):
            stream.seek(start + length)
            if stream.read(4) == _END:
                return True
    return False
