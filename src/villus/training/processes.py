"""The device to train on, and this process's place among those that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

from villus.errors import VillusError


@dataclass(frozen=True)
class Process:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def wait_for_all(self) -> None:
        if self.count > 1:
            distributed.barrier()

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """The others enter once the leader has left, and find the files that it wrote."""
        if not self.leads:
            self.wait_for_all()
        yield
        if self.leads:
            self.wait_for_all()


@contextmanager
def join_processes(device: str) -> Iterator[Process]:
    """`auto` is CUDA where there is one. A device that is asked for and absent is an error."""
    if device not in ("auto", "cpu", "cuda"):
        raise VillusError(f"Unknown device '{device}'. Use auto, cpu or cuda.")
    cuda = device != "cpu" and torch.cuda.is_available()
    if device == "cuda" and not cuda:
        raise VillusError(
            "Device 'cuda' is not available: PyTorch sees no GPU. Check the driver, or use --device cpu."
        )
    place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0"))) if cuda else torch.device("cpu")
    if cuda:
        torch.cuda.set_device(place)
    if not distributed.is_torchelastic_launched():
        yield Process(place)
        return
    # The others wait while the leader runs a teacher over millions of frames.
    distributed.init_process_group("nccl" if cuda else "gloo", timeout=timedelta(days=2))
    try:
        yield Process(place, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
