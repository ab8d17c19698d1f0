"""Reports as one HTML page that needs nothing else: no script, no network, no other file."""

import json
from base64 import b64encode
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import NamedTuple

import xarray as xr
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from ridgemc.analysis.canvas import render
from ridgemc.analysis.figures import plot, plot_local_rates
from ridgemc.analysis.metrics import METRICS, STRONGEST
from ridgemc.analysis.report import Report
from ridgemc.analysis.tables import alerts, bounds_table, main_tables
from ridgemc.errors import InputError


class Picture(NamedTuple):
    svg: str  # in base 64; as an image's source it cannot run a script or clash with another's ids
    refusal: str  # why there is none


def as_html(reports: Mapping[str, Report]) -> str:
    studies = {name: report.results for name, report in reports.items()}
    shown = {"sup error": STRONGEST, "L² error": "l2_error"}
    records = (record for report in reports.values() for record in report.records)
    if any(record["metric"] == "sup_error" and not record["strongest_sup"] for record in records):
        shown["sup error over the sampled inputs only"] = "sup_error"
    for report in reports.values():
        kinds = report.curves.kinds
        shown |= {kinds[name].title: name for name in kinds if name not in METRICS}
    pictures = {
        title: [_picture(draw, studies, metric) for draw in (plot, plot_local_rates)]
        for title, metric in shown.items()
    }
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals.update(alerts=alerts, main_tables=main_tables, bounds_table=bounds_table)
    environment.filters["parsed"] = json.loads
    environment.filters["indented"] = lambda value: json.dumps(value, indent=2, ensure_ascii=False)
    template = files("ridgemc.analysis").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(reports=reports, pictures=pictures)


def _picture(draw: Callable[..., Figure], studies: dict[str, xr.Dataset], metric: str) -> Picture:
    try:
        return Picture(b64encode(render(draw(studies, metric), "svg")).decode(), "")
    except InputError as refusal:
        return Picture("", str(refusal))
