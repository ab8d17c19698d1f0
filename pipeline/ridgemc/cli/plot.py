"""`ridgemc plot`."""

from pathlib import Path
from typing import Annotated

import typer

from ridgemc.analysis.metrics import STRONGEST
from ridgemc.cli.options import OwnWorkflow, Trial, one_case
from ridgemc.cli.stores import (
    METRIC_CHOICES,
    Cases,
    Renamings,
    Stores,
    files_read,
    open_stores,
    renamed,
)
from ridgemc.common import outputs
from ridgemc.common.labels import dimension_name
from ridgemc.errors import InputError


def plot(
    stores: Stores,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FIGURE", help="A .png, .svg or .pdf file.")
    ],
    metric: Annotated[str, typer.Option(help=METRIC_CHOICES)] = STRONGEST,
    color: Annotated[
        str | None,
        typer.Option(
            metavar="KEY", help="The swept key that sets the colours; others make panels."
        ),
    ] = None,
    rows: Annotated[
        str | None, typer.Option(metavar="KEY", help="A row of panels for each value.")
    ] = None,
    columns: Annotated[str | None, typer.Option(metavar="KEY", help="A column for each.")] = None,
    labels: Renamings = None,
    cases: Cases = None,
    x: Annotated[
        str | None, typer.Option("--x", metavar="KEY", help="Draw against this swept key.")
    ] = None,
    y: Annotated[
        str | None, typer.Option("--y", help="With --x: error, slope or constant. [default: error]")
    ] = None,
    distribution: Annotated[
        bool, typer.Option("--distribution", help="Draw the spread of the error over the trials.")
    ] = False,
    relative: Annotated[
        bool, typer.Option("--relative", help="Divide errors by f's norm on the inputs.")
    ] = False,
    bounds: Annotated[bool, typer.Option(help="Draw the theoretical bounds.")] = True,
    local_rates: Annotated[
        bool, typer.Option("--local-rates", help="Draw the local rate in place of the error.")
    ] = False,
    spectrum: Annotated[
        bool, typer.Option("--spectrum", help="Draw one case's measure in place of the error.")
    ] = False,
    error_map: Annotated[
        bool, typer.Option("--error-map", help="Draw where one network errs.")
    ] = False,
    width: Annotated[
        int | None,
        typer.Option(help="For --x, --distribution and --error-map. [default: the largest]"),
    ] = None,
    trial: Trial = 0,
    workflow: OwnWorkflow = None,
) -> None:
    """Draw the error against the width.

    \b
    ridgemc plot relu.zarr -o relu.pdf
    ridgemc plot relu.zarr --x measure_dim --y slope --label measure_dim=d -o slopes.pdf
    ridgemc plot iid.zarr sobol.zarr --case measure_dim=100 -o compared.png
    """
    from ridgemc.analysis import canvas, figures, sweeps
    from ridgemc.analysis.cases import completeness
    from ridgemc.analysis.panels import Look
    from ridgemc.common.disk import replacing

    if spectrum + error_map + local_rates + distribution + bool(x) > 1:
        raise InputError(
            "choose one of --x, --distribution, --spectrum, --error-map and --local-rates"
        )
    if (spectrum or error_map) and (len(stores) > 1 or rows or columns or labels):
        raise InputError("this figure shows one case of one store, and takes no labels")
    if (trial or workflow or (width is not None and not (x or distribution))) and not error_map:
        raise InputError("--width, --trial and --workflow name a network for --error-map")
    if y and not x:
        raise InputError("--y needs --x KEY")
    studies = open_stores(stores, cases)
    outputs.check([(output, [f".{form}" for form in canvas.FORMATS])], files_read(studies))
    color, rows, columns = (key and dimension_name(key) for key in (color, rows, columns))
    look: Look = {"color": color, "rows": rows, "columns": columns, "labels": renamed(labels)}
    if spectrum:
        from ridgemc.analysis.spectrum import plot_spectrum
        from ridgemc.study import stored

        figure = plot_spectrum(stored.measure(stores[0], one_case(cases)))
    elif error_map:
        from ridgemc.analysis.error_map import plot_error_map
        from ridgemc.study import error_map as maps
        from ridgemc.study.redraw import StoredNetwork

        width = int(studies[stores[0]].width.max()) if width is None else width
        network = StoredNetwork(stores[0], width, trial, one_case(cases), workflow)
        figure = plot_error_map(maps.error_map(network))
    elif local_rates:
        figure = figures.plot_local_rates(studies, metric, **look)
    elif x:
        figure = sweeps.plot_against(
            studies, x, y or "error", metric, width=width, relative=relative, **look
        )
    elif distribution:
        figure = sweeps.plot_distribution(studies, metric, width=width, relative=relative, **look)
    else:
        figure = figures.plot(studies, metric, relative=relative, bounds=bounds, **look)
    with replacing(output) as file:
        file.write(canvas.render(figure, output.suffix.lower().removeprefix(".")))
    for name, study in studies.items():
        if state := completeness(study):
            print(f"{name}: {state}")
    print(f"Wrote {output}")
