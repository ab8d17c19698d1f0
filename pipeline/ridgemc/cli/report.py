"""`ridgemc report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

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
from ridgemc.errors import InputError, located


def report(
    stores: Stores,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row per case, metric and width.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one self-contained page.")
    ] = None,
    latex: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the tables for a paper.")
    ] = None,
    labels: Renamings = None,
    constant: Annotated[
        bool, typer.Option("--constant", help="Add the constant of each rate to the tables.")
    ] = False,
    target: Annotated[
        float | None, typer.Option(metavar="ERROR", help="Find the width that gives this error.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(help=f"The target's metric: {METRIC_CHOICES}"),
    ] = None,
    quantile: Annotated[
        float | None,
        typer.Option(metavar="Q", help="Meet the target in this share of trials, not on average."),
    ] = None,
    relative: Annotated[
        bool, typer.Option("--relative", help="Tables and the target are shares of f's norm.")
    ] = False,
    cases: Cases = None,
) -> None:
    """Report rates with intervals, and the width needed for an error.

    \b
    ridgemc report relu.zarr --html relu.html
    ridgemc report relu.zarr --target 0.05 --relative --quantile 0.9
    """
    if target is None and (metric is not None or quantile is not None):
        raise InputError("--metric and --quantile describe a target; add --target ERROR")
    if relative and target is None and (json or csv):
        raise InputError("--relative is for tables and a target; JSON and CSV stay absolute")
    if labels and not latex:
        raise InputError("--label is for --latex")
    studies = open_stores(stores, cases)
    kinds = [(csv, [".csv", ".txt"]), (html, [".html", ".htm"]), (latex, [".tex"])]
    outputs.check(kinds, files_read(studies))

    from ridgemc.analysis.formats import as_csv, as_json
    from ridgemc.analysis.metrics import STRONGEST
    from ridgemc.analysis.report import Report, Target
    from ridgemc.cli.tables import format_report
    from ridgemc.common.disk import replacing

    goal = None if target is None else Target(target, metric or STRONGEST, quantile, relative)
    reports = {}
    for name, study in studies.items():
        with located(name):
            reports[name] = Report(study, goal, relative, constant)

    texts = {} if csv is None else {csv: as_csv(reports)}
    if html is not None:
        from ridgemc.analysis.page import as_html

        texts[html] = as_html(reports)
    if latex is not None:
        from ridgemc.analysis.latex import as_latex

        texts[latex] = as_latex(reports, renamed(labels))
    for path, text in texts.items():
        with replacing(path) as file:
            file.write(text.encode())
    if json:
        print(as_json(reports))
        for name, found in reports.items():
            if found.completeness:
                print(f"{name}: {found.completeness}", file=sys.stderr)
    else:
        print("\n\n".join(format_report(name, found) for name, found in reports.items()))
