"""`ridgemc export`."""

from pathlib import Path
from typing import Annotated

import typer

from ridgemc.cli.options import StoreArgument, one_case


def export(
    store: StoreArgument,
    width: Annotated[int, typer.Option(help="One of the store's widths.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .npz or .safetensors file.")],
    trial: Annotated[int, typer.Option(help="Counted from 0.")] = 0,
    case: Annotated[
        list[str] | None, typer.Option(help="KEY=VALUE, as often as it takes to name one case.")
    ] = None,
    inputs: Annotated[
        Path | None,
        typer.Option(help="Also write the inputs `x` and their `reference` to an .npz."),
    ] = None,
    workflow: Annotated[
        Path | None,
        typer.Option(help="Needed if the study ran your code, or its files have moved."),
    ] = None,
) -> None:
    """Write the network behind one stored error, after checking it against that error.

    \b
    Example:
      ridgemc export relu.zarr --width 256 --case measure_dim=100 -o network.npz
    """
    from ridgemc.study import export

    chosen = one_case(case)
    network = export.export(
        store, width, trial=trial, case=chosen, workflow=workflow, output=output, inputs=inputs
    )
    print(f"Wrote {network.width} neurons to {output}")
