"""The arguments that `report` and `plot` share: stores, and a selection of cases."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ridgemc
from ridgemc.cli.options import case_values
from ridgemc.common import outputs
from ridgemc.common.labels import CASE, chosen_cases, position
from ridgemc.errors import InputError, located, suggestion

if TYPE_CHECKING:
    import xarray as xr

METRIC_CHOICES = (
    "sup (the default: the strongest measure of the supremum that each case has), sup_certified, "
    "sup_searched, sup_error or l2_error."
)
Stores = Annotated[
    list[str], typer.Argument(metavar="STORE...", help="One store, or several to compare.")
]
Cases = Annotated[
    list[str] | None,
    typer.Option("--case", metavar="KEY=VALUE", help="Keep only these swept values. Repeatable."),
]
Renamings = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="NAME=TEXT", help="Rename a key, value or store. Repeatable."),
]


def renamed(pairs: list[str] | None) -> dict[str, str]:
    for pair in (each for each in pairs or [] if "=" not in each):
        raise InputError(f'--label {pair}: write NAME=TEXT, such as measure_dim="dimension d"')
    return dict(pair.split("=", 1) for pair in pairs or [])


def open_stores(paths: list[str], cases: list[str] | None) -> "dict[str, xr.Dataset]":
    """The stores by name, each cut down to the chosen values of the keys that it sweeps."""
    from ridgemc.analysis.cases import case_keys

    studies, wanted = {path: ridgemc.open(path) for path in paths}, case_values(cases)
    swept = {key for study in studies.values() for key in case_keys(study)}
    for key in (key for key in wanted if key not in swept):
        hint = suggestion(key, sorted(swept)) if swept else "nothing is"
        raise InputError(f"--case: {key!r} is not swept; {hint}")
    for path, study in studies.items():
        values = {key: study[key].values.tolist() for key in case_keys(study)}
        asked = {key: texts for key, texts in wanted.items() if key in values}
        with located(path):
            if CASE in values:
                places = {CASE: chosen_cases(values, asked)}
            else:
                places = {
                    key: sorted({position(key, text, values[key]) for text in texts})
                    for key, texts in asked.items()
                }
        studies[path] = study.isel(places)
    return studies


def files_read(studies: "dict[str, xr.Dataset]") -> list[Path]:
    return [file for name, each in studies.items() for file in outputs.files_read(each.attrs, name)]
