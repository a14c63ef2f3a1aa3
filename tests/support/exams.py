"""Small exams with each image's number drawn into its pixels."""

from fractions import Fraction

import av
import cv2
import numpy as np
from PIL import Image

BITS = 12


def outline(side, shape="round"):
    axis = np.abs((np.arange(side) + 0.5) * 2 / side - 1)
    x, y = axis[None, :], axis[:, None]
    return np.hypot(x, y) <= 1 if shape == "round" else x + y <= 1.56


def _cell(bit, side):
    step = side // 8
    left, top = side // 4 + bit % 4 * step, side * 5 // 16 + bit // 4 * step
    return slice(top, top + step), slice(left, left + step)


def numbered(number, side=96, shape="round"):
    """Drifting pink texture in a lens's outline, with `number` as a grid of light and dark cells."""
    grain = np.random.default_rng(0).integers(-25, 25, (12, 12, 1)) + np.array([190, 110, 70])
    image = np.roll(cv2.resize(grain.astype(np.uint8), (side, side)), number, axis=1)
    for bit in range(BITS):
        image[_cell(bit, side)] = (250, 220, 190) if number >> bit & 1 else (110, 30, 20)
    return image * outline(side, shape)[..., None].astype(np.uint8)


def number_in(square):
    side = len(square)
    return sum(int(np.median(square[_cell(bit, side)][..., 1]) > 125) << bit for bit in range(BITS))


def images(count, side=96, shape="round"):
    return [numbered(number, side, shape) for number in range(count)]


def held(frames, hold, first=None):
    """Each frame `hold` times, and the first one `first` times."""
    return [frame for place, frame in enumerate(frames) for _ in range(hold if place else first or hold)]


def write_video(
    path, frames, codec="libx264", *, options=None, muxer=None, stamps=None, format=None, pixels=None
):
    """`stamps` are timestamps in 25ths of a second."""
    defaults = {
        "libx264": {"g": "20", "bf": "3", "crf": "20", "preset": "veryfast", "sc_threshold": "0"},
        "libx265": {"preset": "ultrafast", "x265-params": "keyint=20:log-level=none:pools=none:crf=20"},
        "mpeg2video": {"g": "12", "bf": "2", "qmin": "3", "qmax": "3", "sc_threshold": "1000000000"},
    }.get(codec, {"qmin": "3", "qmax": "3"})
    with av.open(str(path), "w", format=format, options=muxer or {}) as container:
        stream = container.add_stream(codec, rate=25, options=defaults | (options or {}))
        stream.pix_fmt = pixels or ("yuvj420p" if codec == "mjpeg" else "yuv420p")
        stream.codec_context.thread_count = 1
        for place, pixels in enumerate(frames):
            if not place:
                stream.height, stream.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format=stream.pix_fmt, threads=1)
            frame.pts, frame.time_base = int(stamps[place]) if stamps is not None else place, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_folder(path, frames, name="{}.png"):
    path.mkdir(parents=True)
    for place, pixels in enumerate(frames):
        Image.fromarray(pixels).save(path / name.format(place), compress_level=1, quality=92)
    return path
