"""The arguments that `report` and `plot` share: stores, a selection of cases, and output files."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ridgemc
from ridgemc.errors import InputError, suggestion

if TYPE_CHECKING:
    import xarray as xr

Stores = Annotated[
    list[str], typer.Argument(metavar="STORE...", help="One store, or several to compare.")
]
Cases = Annotated[
    list[str] | None,
    typer.Option("--case", metavar="KEY=VALUE", help="Keep only these swept values. Repeatable."),
]


def open_stores(paths: list[str], cases: list[str] | None) -> "dict[str, xr.Dataset]":
    """The stores by name, each cut down to the chosen values of the keys that it sweeps."""
    from ridgemc.analysis.curves import swept_sizes

    wanted: dict[str, list[str]] = {}
    for case in cases or []:
        key, equals, text = case.partition("=")
        if not equals:
            raise InputError(f"--case {case}: expected KEY=VALUE, such as measure_dim=100")
        wanted.setdefault(key.replace(".", "_"), []).append(text)

    studies = {path: ridgemc.open(path) for path in paths}
    swept = {key for study in studies.values() for key in swept_sizes(study)}
    for key, texts in wanted.items():
        if key not in swept:
            hint = suggestion(key, sorted(swept)) if swept else "nothing is"
            raise InputError(f"--case: {key!r} is not swept; {hint}")
        for path, study in studies.items():
            if key in study.dims:
                values = study[key].values.tolist()
                places = {_place(text, values, f"{path}: --case {key}") for text in texts}
                studies[path] = study.isel({key: sorted(places)})
    return studies


def _place(text: str, values: list[object], where: str) -> int:
    from ridgemc.analysis.curves import label_text

    labels = [label_text(value) for value in values]
    if text in labels:
        return labels.index(text)
    with suppress(ValueError):
        return values.index(float(text))
    raise InputError(f"{where}: there is no value {text!r}; {suggestion(text, labels)}")


def check_output(path: Path | None) -> None:
    if path is not None and path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if path is not None and not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
