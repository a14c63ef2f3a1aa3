"""The `villus` command. Each subcommand parses, calls the library and prints.

Commands import the library inside their bodies, so that `--help` loads none of it.
"""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from villus import __version__
from villus.cli.console import say, warn
from villus.errors import VillusError
from villus.vocabulary import DISCLAIMER

app = typer.Typer(
    help=f"Read capsule endoscopy exams, offline. {DISCLAIMER}",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"villus {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A redirected Windows console is not UTF-8.
    try:
        app(arguments, prog_name="villus")
    except VillusError as error:
        warn(str(error), label="Error")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        warn(
            f"{place}{error.strerror or error}. Check the path, its permissions and the free space.",
            label="Error",
        )
        sys.exit(1)
