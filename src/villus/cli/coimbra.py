"""`villus reproduce coimbra`."""

from pathlib import Path
from typing import Annotated

import typer

from villus.cli.console import progress_bars, say, warn


def coimbra(
    labels: Annotated[
        Path, typer.Argument(metavar="LABELS.csv", help="A label table with organs. Each group is one exam.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the tables, the figure and the model go.")],
    positions: Annotated[
        Path | None,
        typer.Option(metavar="CSV|DIR", help="A table of group, frame, x and y, or a folder of <group>.csv."),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The model for Villus's own row. Default: the bundled one."),
    ] = None,
    classifier: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For the saved model: l1, l2, max_z, multivariate_color or full_multivariate. Default: least SE.",
        ),
    ] = None,
    correct_within: Annotated[
        int, typer.Option(metavar="IMAGES", min=0, help="How near a correct estimate is, in Table 1.")
    ] = 400,
    seed: Annotated[int, typer.Option(min=0, help="Decides the folds and the SVMs' examples.")] = 0,
) -> None:
    """Coimbra's Tables 1 to 3 and Figure 1 on labelled exams, and a fitted model."""
    from villus.papers.coimbra import reproduce_coimbra

    with progress_bars() as progress:
        results = reproduce_coimbra(
            labels,
            out,
            positions=positions,
            model=model,
            classifier=classifier,
            correct_within=correct_within,
            seed=seed,
            progress=progress,
        )
    for note in results.notes:
        warn(note, label="Note")
    width = max(len(row.method) for row in results.table2)
    say(f"{results.exams} exams, {results.images:,} images, {results.folds} folds by exam.")
    say(f"{'':{width}}  Accuracy  SE (images)")
    for row in results.table2:
        say(f"{row.method:{width}}  {row.accuracy:8.1%}  {row.se:11,.0f}")
    say(f"Tables and figure: {out / 'report.html'}")
    say(f"Model ({results.saved_classifier}), for 'villus analyze --model': {out / 'model'}")
