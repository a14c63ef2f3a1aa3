"""How long jobs tell their caller where they are. The library itself never prints."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the step's name, the units done, and the units in all (None when unknown)."""


def silent(step: str, done: int, total: int | None) -> None:
    """The default: report nothing."""
