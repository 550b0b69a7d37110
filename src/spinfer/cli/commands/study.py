from pathlib import Path
from typing import Annotated

import typer


def command(
    tables: Annotated[list[Path] | None, typer.Argument(help="CSV files as for `train`.  [default: shipped]")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the report.")] = Path("study"),
    with_shipped: Annotated[bool, typer.Option("--with-shipped", help="Add the shipped Elk set.")] = False,
    resamples: Annotated[int, typer.Option(min=2, max=100_000, help="Per learning-curve point.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
) -> None:
    """Analyse structures and labels by the actinide paper's method, with scores on held-out compounds."""
    from spinfer.learning.study import study
    from spinfer.report.study import check_study_folder, headline_text, write_study

    output.mkdir(parents=True, exist_ok=True)  # an unwritable folder is better found before the work
    check_study_folder(output, tables or ())
    results = study(tables or (), with_shipped=with_shipped, resamples=resamples, seed=seed, say=typer.echo)
    write_study(results, output)
    print(headline_text(results))
    print(f"Wrote {output / 'report.html'}")
