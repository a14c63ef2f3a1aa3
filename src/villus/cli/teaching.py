"""`villus teach`, `villus rescore` and `villus event`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import villus
from villus.cli.console import progress_bars, say, warn
from villus.errors import VillusError
from villus.vocabulary import LANDMARK_WORDS

if TYPE_CHECKING:
    from villus.studies.episodes import Episode

_EPISODES_SHOWN = 5


def teach(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Reviewed studies, or one label table.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The new model's folder.")],
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help="Only these change. Default: every task with labels."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The model to start from. Default: the studies' own.")
    ] = None,
    force: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Teach this task even if it is worse on left-out exams."),
    ] = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Then rescore these studies with the new model.")
    ] = False,
) -> None:
    """Learn from reviewed studies or labelled frames, without PyTorch, and show what the new model would change."""
    is_table = any(source.is_file() for source in sources)
    if apply and is_table:
        raise VillusError(
            "A label table has no studies to --apply to. Teach first, then run 'villus rescore'."
        )
    with progress_bars() as progress:
        taught = villus.teach(sources, out=out, tasks=task, model=model, force=force or (), progress=progress)
    for name, report in taught.tasks.items():
        say(f"{name}: {_counted(report.labelled, 'labelled frame')} from {_counted(report.exams, 'exam')}")
        if report.new:
            say(
                f"  {report.measure} on left-out exams: new {report.new}, old {report.old or 'had no such head'}"
            )
        if report.outcome == "worse":
            warn(f"{report.note} To teach it even so, give --force {name}.")
        elif report.note:
            warn(report.note)
    for sentence in taught.landmarks:
        say(sentence)
    if taught.suggestions:
        say("Label these next:")
    for one in taught.suggestions:
        say(f"  {one.study}, frame {one.frame}: {one.label}?")
    for warning in taught.warnings:
        warn(warning)
    say(f"Model: {taught.model.folder}")
    if not is_table:
        rescore(sources, taught.model.folder, dry_run=True)
    if apply:
        rescore(sources, taught.model.folder)


def rescore(
    studies: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Studies, or folders of them.")],
    model: Annotated[
        Path, typer.Option(metavar="DIR", help="A model with the studies' trunk, or 'bundled'.")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
) -> None:
    """Apply a taught model to existing studies, or go back to an earlier one. Edits and signed reports are kept."""
    if dry_run:
        _show_changes(studies, model)
        return
    with progress_bars() as progress:
        rescored = villus.rescore(*studies, model=model, progress=progress)
    for warning in rescored.warnings:
        warn(warning)
    say(f"Rescored: {', '.join(study.name for study in rescored) or 'none'}")
    if rescored.signed:
        say(f"Signed, so left as they are: {', '.join(study.name for study in rescored.signed)}")


def event(
    studies: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of studies.")],
    name: Annotated[str, typer.Argument(help="An event of your own.")],
    rename: Annotated[str | None, typer.Option(metavar="NAME", help="Its new name.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete its labels and its head.")] = False,
) -> None:
    """Rename or delete an event of your own, in the studies' labels and in their model."""
    if delete == (rename is not None):
        raise VillusError("Give either --rename NAME or --delete.")
    with progress_bars() as progress:
        if rename is None:
            changed = villus.delete_event(studies, name, progress=progress)
        else:
            changed = villus.rename_event(studies, name, rename, progress=progress)
    for warning in changed.warnings:
        warn(warning)
    done = f"Renamed to {changed.name}" if changed.name else "Deleted"
    say(f"{done} in the labels of {_counted(changed.studies, 'exam')}.")
    if changed.model:
        say(f"Model: {changed.model.folder}")


def _show_changes(studies: list[Path], model: Path) -> None:
    with progress_bars() as progress:
        changes = villus.preview(*studies, model=model, progress=progress)
    changed = [one for one in changes if one.gained or one.lost or one.moved]
    say(f"It changes the episodes or landmarks of {len(changed)} of {_counted(len(changes), 'exam')}.")
    for one in changed:
        say(f"  {one.study}, with {_counted(one.episodes, 'episode')} to review:")
        for verb, episodes in (("gains", one.gained), ("loses", one.lost)):
            if episodes:
                say(f"    {verb} {len(episodes):,}: {_listed(episodes)}")
        for moved in one.moved:
            before, after = (
                "absent" if frame is None else f"frame {frame:,}" for frame in (moved.before, moved.after)
            )
            say(f"    {LANDMARK_WORDS[moved.landmark]}: {before}, then {after}")


def _listed(episodes: list["Episode"]) -> str:
    shown = [f"{one.label} at frame {one.best_frame:,}" for one in episodes[:_EPISODES_SHOWN]]
    return "; ".join(shown) + ("; and more" if len(episodes) > len(shown) else "")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
