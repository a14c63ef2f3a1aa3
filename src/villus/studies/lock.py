"""The one lock of a study or a cohort. The system releases it when its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from villus.errors import StudyInUseError

LOCK_FILE = ".lock"


@contextmanager
def locked(folder: Path, *, wait_s: float = 30) -> Iterator[None]:
    """Hold the folder's lock; a thread that already holds it passes. A negative `wait_s` waits for ever."""
    lock = FileLock(folder.resolve() / LOCK_FILE, is_singleton=True)
    try:
        lock.acquire(wait_s)
    except Timeout as error:
        raise StudyInUseError(
            f"{folder.name} is in use by another run of Villus. Try again when that ends."
        ) from error
    try:
        yield
    finally:
        lock.release()
