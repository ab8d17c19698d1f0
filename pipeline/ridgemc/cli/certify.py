"""`ridgemc certify`."""

from pathlib import Path
from typing import Annotated

import typer

from ridgemc.cli.options import Cluster, OneCase, Workers, one_case
from ridgemc.cli.progress import reporter
from ridgemc.common.labels import rounded_up


def certify(
    network: Annotated[
        Path, typer.Argument(help="A .npz or .safetensors file.", show_default=False)
    ],
    workflow: Annotated[Path, typer.Option(help="It gives the reference and the set.")],
    gap: Annotated[float, typer.Option(help="Stop once upper ≤ (1 + gap) × lower.")] = 0.05,
    cells: Annotated[
        float | None, typer.Option(help="The budget. [default: about a minute on two cores]")
    ] = None,
    case: OneCase = None,
    cluster: Cluster = "threads",
    workers: Workers = None,
) -> None:
    """Prove a bracket on a network's largest error over a workflow's whole set.

    \b
    Example:
      ridgemc certify network.npz --workflow relu.toml --case measure_dim=10
    """
    import numpy as np

    from ridgemc.clusters.choice import choose
    from ridgemc.study.certify import of_file

    with reporter() as progress:
        how = choose(cluster, workers), progress
        found = of_file(network, workflow, one_case(case), gap, cells, *how)
    print(f"sup error    from {found.lower:.5e} to {rounded_up(found.upper)}")
    print(f"worst input  {np.array2string(found.worst_input, precision=6, threshold=12)}")
    if not found.reached:
        print(f"The gap {gap:g} was not reached. The bracket holds; more --cells may narrow it.")
