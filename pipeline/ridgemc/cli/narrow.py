"""`ridgemc narrow`."""

from typing import Annotated

import typer

from ridgemc.cli.options import (
    Cluster,
    NetworkOutput,
    OneCase,
    Precision,
    Workers,
    WorkflowFile,
    one_case,
)
from ridgemc.cli.progress import reporter
from ridgemc.common.labels import rounded_up


def narrow(
    workflow: WorkflowFile,
    output: NetworkOutput,
    error: Annotated[
        float | None, typer.Option(help="Find the narrowest network within this error.")
    ] = None,
    width: Annotated[int | None, typer.Option(help="Or the best with so many neurons.")] = None,
    metric: Annotated[
        str | None, typer.Option(help="sup or l2. [default: sup on a set, l2 on given rows]")
    ] = None,
    relative: Annotated[
        bool, typer.Option("--relative", help="The error is a share of that norm of f.")
    ] = False,
    precision: Precision = None,
    case: OneCase = None,
    cluster: Cluster = "threads",
    workers: Workers = None,
) -> None:
    """Write a narrow network with a checked error. Exits 1 if the error is out of reach.

    \b
    Example:
      ridgemc narrow franke.toml --error 1e-3 -o franke.npz
    """
    from ridgemc.clusters.choice import choose
    from ridgemc.study.narrow import of_file

    options = {"error": error, "width": width, "metric": metric, "relative": relative}
    options["precision"] = precision
    with reporter() as progress:
        found = of_file(
            workflow, one_case(case), options, output, choose(cluster, workers), progress
        )
    errors = f"{rounded_up(found.error, 3)}, or {rounded_up(found.relative_error, 3)} relative"
    print(f"Wrote {found.network.width} neurons to {output}")
    print(f"{found.metric} error {errors}: {found.checked_by}")
    if not found.reached:
        print(f"The error {error:g} was not reached. This is the best network that was found.")
        raise typer.Exit(1)
