"""GIST (Oliva and Torralba, 2001): the energy of 32 Gabor filters, averaged over a 4 × 4 grid."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from villus.models import Floats

SCALES = 4
ORIENTATIONS = 8
GRID = 4
_PADDED = 128


def gist(greys: NDArray[np.uint8]) -> Floats:
    """512 values for each square grey image of at most 128 px, ordered by scale, orientation, row, column.

    Scale 0 is the finest. Orientation 0 answers to vertical stripes.
    """
    side = greys.shape[-1]
    before = (_PADDED - side) // 2
    margin = (before, _PADDED - side - before)
    padded = np.pad(np.log1p(greys, dtype=np.float32), ((0, 0), margin, margin), "symmetric")
    cells = np.zeros((_PADDED, GRID), np.float32)
    cells[before + np.arange(side), np.arange(side) * GRID // side] = 1
    cells /= cells.sum(axis=0)
    energies = [
        cells.T @ np.abs(fft.ifft2(spectrum * _gabors(), overwrite_x=True)) @ cells
        for spectrum in fft.fft2(_even_contrast(padded))  # One image's responses fill the cache.
    ]
    return np.reshape(energies, (len(greys), -1))


def _even_contrast(images: Floats) -> Floats:
    """Take out the lighting, then divide by the local contrast."""
    cycles = np.hypot(*np.meshgrid(fft.rfftfreq(_PADDED), fft.fftfreq(_PADDED))) * _PADDED
    low_pass = np.exp2(-((cycles / 4) ** 2)).astype(np.float32)
    detail = images - fft.irfft2(fft.rfft2(images) * low_pass)
    contrast = np.sqrt(np.abs(fft.irfft2(fft.rfft2(detail**2) * low_pass)))
    return np.asarray(detail / (0.2 + contrast))


@cache
def _gabors() -> Floats:
    """The filters' transfer functions, (32, 128, 128)."""
    across, down = np.meshgrid(fft.fftfreq(_PADDED), fft.fftfreq(_PADDED))
    peaks = 0.3 / 1.85 ** np.arange(SCALES)
    radial = np.exp(-3.5 * (np.hypot(across, down) / peaks[:, None, None] - 1) ** 2)
    directions = np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS
    turn = (np.arctan2(down, across) - directions[:, None, None] + np.pi) % (2 * np.pi) - np.pi
    angular = np.exp(-2 * np.pi * (ORIENTATIONS / 8) ** 2 * turn**2)
    return (radial[:, None] * angular).reshape(-1, _PADDED, _PADDED).astype(np.float32)
