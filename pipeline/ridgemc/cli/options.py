"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from ridgemc.common.labels import dimension_name
from ridgemc.errors import InputError

WorkflowFile = Annotated[Path, typer.Argument(help="A workflow file (TOML).", show_default=False)]
StoreArgument = Annotated[str, typer.Argument(help="A store of results.", show_default=False)]
StoreOption = Annotated[
    str | None,
    typer.Option(help="Where results go: a folder or an s3:// URL. [default: NAME.zarr here]"),
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="How many threads or workers. [default: one to a core]")
]
Cluster = Annotated[
    str, typer.Option(help="threads, local, a scheduler's address, or a PROFILE.toml.")
]
OneCase = Annotated[
    list[str] | None, typer.Option(help="KEY=VALUE, as often as it takes to name one case.")
]
NetworkOutput = Annotated[
    Path, typer.Option("--output", "-o", help="A .npz, .safetensors or .onnx file.")
]
Precision = Annotated[
    str | None,
    typer.Option(help="Round to source, float32, float16 or bfloat16, and measure again."),
]
Trial = Annotated[int, typer.Option(help="Counted from 0.")]
OwnWorkflow = Annotated[
    Path | None, typer.Option(help="Needed if the study ran your code, or its files have moved.")
]


def store_for(workflow: Path, store: str | None) -> str:
    return store or f"{workflow.stem}.zarr"


def case_values(cases: list[str] | None) -> dict[str, list[str]]:
    """What the `--case` options ask of each dimension."""
    wanted: dict[str, list[str]] = {}
    for case in cases or []:
        key, equals, text = case.partition("=")
        if not equals:
            raise InputError(f"--case {case}: write KEY=VALUE, such as measure_dim=100")
        wanted.setdefault(dimension_name(key), []).append(text)
    return wanted


def one_case(pairs: list[str] | None) -> dict[str, str]:
    values = case_values(pairs)
    for key in (key for key in values if len(values[key]) > 1):
        raise InputError(f"--case {key}: this takes one case at a time; give one value")
    return {key: value for key, [value] in values.items()}
