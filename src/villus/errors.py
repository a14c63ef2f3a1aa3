"""The errors that Villus raises on purpose. Each message names the cause and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager


class VillusError(Exception):
    """Something that the user can put right. The command line prints it without a traceback."""


class ExamError(VillusError):
    """An exam or an image that cannot be read."""


class TableError(VillusError):
    """A table that cannot be read, or whose contents are wrong or ambiguous."""


class ModelError(VillusError):
    """A model that is missing, damaged, too new or unfit for the job."""


class StudyError(VillusError):
    """A study that is missing, damaged or cannot be written."""


class StudyInUseError(StudyError):
    """Another run holds the study's lock."""


class NewerFormatError(ModelError, StudyError):
    """A model or study from a later release. It is never overwritten."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional part, so that its absence gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise VillusError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In the Villus checkout, run: python -m pip install ".[{extra}]"'
        ) from error
