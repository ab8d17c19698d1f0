"""`ridgemc export`."""

from pathlib import Path
from typing import Annotated

import typer

from ridgemc.cli.options import (
    NetworkOutput,
    OneCase,
    OwnWorkflow,
    Precision,
    StoreArgument,
    Trial,
    one_case,
)


def export(
    store: StoreArgument,
    width: Annotated[int, typer.Option(help="One of the store's widths.")],
    output: NetworkOutput,
    trial: Trial = 0,
    case: OneCase = None,
    inputs: Annotated[
        Path | None,
        typer.Option(help="Also write the inputs `x` and their `reference` to an .npz."),
    ] = None,
    precision: Precision = None,
    workflow: OwnWorkflow = None,
) -> None:
    """Write the network behind one stored error, after checking it against that error.

    \b
    Example:
      ridgemc export relu.zarr --width 256 --case measure_dim=100 -o network.npz
    """
    from ridgemc.study.export import written
    from ridgemc.study.redraw import StoredNetwork

    stored = StoredNetwork(store, width, trial, one_case(case), workflow)
    network, remark = written(stored, output, inputs, precision)
    print(f"Wrote {network.width} neurons to {output}\n{remark}".strip())
