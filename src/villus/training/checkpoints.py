"""Saving the state of a run, so that it can be resumed."""

import io
from pathlib import Path

import torch

from villus.files import replacing


def save_checkpoint(state: object, path: Path) -> None:
    """Replace the file whole, or not at all."""
    saved = io.BytesIO()  # Given a file, PyTorch hides a full disk behind an error of its own.
    torch.save(state, saved)
    with replacing(path) as scratch:
        scratch.write_bytes(saved.getbuffer())
