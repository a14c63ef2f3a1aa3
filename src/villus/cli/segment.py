"""`villus segment`."""

from pathlib import Path
from typing import Annotated

import typer

from villus.cli.console import say, warn


def segment(
    scores: Annotated[
        Path,
        typer.Argument(
            metavar="SCORES.csv", help="A row for each image: frame, organ_<class> and, if known, time_s."
        ),
    ],
) -> None:
    """Find an exam's sections from any classifier's organ scores. Prints JSON."""
    from villus import sections

    result = sections.segment(scores)
    for warning in result.warnings:
        warn(warning)
    say(result.model_dump_json(indent=1))
