from pathlib import Path
from typing import Annotated, Any

import typer

from spinfer.cli.cluster_options import Scheduler
from spinfer.errors import InputError, did_you_mean


def command(
    files: Annotated[list[Path], typer.Argument(help="CIF or POSCAR files to compute, OUTCARs to read, or folders.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder, or a name for the table (.csv).")],
    ueff: Annotated[list[str] | None, typer.Option(help="Ueff in eV, such as 0,2,4.  [default: 0]")] = None,
    soc: Annotated[str, typer.Option(help="Spin-orbit coupling: on, off or both.")] = "on",
    order: Annotated[str, typer.Option(help="The start: FM, AFM (sheets that alternate along c) or both.")] = "FM",
    axis: Annotated[str, typer.Option(help="The moments' direction: c, a (in the plane) or both.")] = "c",
    precision: Annotated[str, typer.Option(help="normal, or quick as in the shipped data set.")] = "normal",
    relax_volume: Annotated[bool, typer.Option("--relax-volume", help="Also relax cubic crystals.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Runs at a time.  [default: one per core]")] = None,
    scheduler: Scheduler = None,
    elk: Annotated[Path | None, typer.Option(help="The Elk program.")] = None,
    species: Annotated[Path | None, typer.Option(help="The folder of Elk's species files.")] = None,
    element: Annotated[str | None, typer.Option(help="In OUTCARs, the element whose moments are wanted.")] = None,
    inputs_only: Annotated[bool, typer.Option("--inputs-only", help="Write Elk's inputs and stop.")] = False,
) -> None:
    """Compute actinide moments with Elk, or collect them from VASP runs.

    Give the same command again to resume after an interruption.
    """
    from spinfer.dft.calculation import PRECISIONS
    from spinfer.dft.elk import Elk, Interrupted
    from spinfer.dft.workflow import Grid, compute_table, write_inputs
    from spinfer.parallel import on_cluster

    try:
        ueffs = [float(word) for text in ueff or ["0"] for word in text.split(",")]
    except ValueError:
        raise InputError(f"--ueff is {' '.join(ueff or [])!r}. Give numbers in eV, such as 0,2,4.5.") from None
    grid = Grid(
        ueffs,
        _chosen("--soc", soc, {"on": [True], "off": [False], "both": [True, False]}),
        _chosen("--order", order, {"FM": ["FM"], "AFM": ["AFM"], "both": ["FM", "AFM"]}),
        _chosen("--axis", axis, {"c": ["c"], "a": ["a"], "plane": ["a"], "both": ["c", "a"]}),
        _chosen("--precision", precision, {name: name for name in PRECISIONS}),
        relax_volume,
    )
    if inputs_only:
        count = write_inputs(files, output, grid, Elk.find(elk, species))
        print(f"Runs written to {output / 'runs'}: {count}.")
        return
    try:
        with on_cluster(scheduler):
            rows = compute_table(
                files,
                output,
                grid,
                find_elk=lambda: Elk.find(elk, species),
                element=element,
                workers=workers,
                say=typer.echo,
            )
    except KeyboardInterrupt, Interrupted:
        typer.echo("Stopped. The finished runs are kept: give the same command again to go on.", err=True)
        raise typer.Exit(130) from None
    if any(row["status"] != "converged" for row in rows):
        raise typer.Exit(1)


def _chosen(option: str, word: str, choices: dict[str, Any]) -> Any:
    for name, value in choices.items():
        if name.lower() == word.lower():
            return value
    raise InputError(f"{option} is {word!r}. {did_you_mean(word, choices)}")
