"""Stores of format 1. Most of their cases still mean the same, and the others stay as they are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ridgemc.common import dotted
from ridgemc.errors import InputError
from ridgemc.measures.atoms import AtomsSpec
from ridgemc.problems.builder import Builder
from ridgemc.store import format_1
from ridgemc.store.header import Header
from ridgemc.store.results import CaseIndex, Results
from ridgemc.study.cases import Built
from ridgemc.workflow.workflow import Point, Workflow

_DEFAULTS = {"fit.ridge": 1e-10, "fit.pool": 4096}
_TABLE_KEYS = ("inputs.header", "inputs.columns", "fit.header", "fit.columns")


def refusal(
    header: Header, workflow: Workflow, point: Point, built: Built, builder: Builder
) -> InputError | None:
    """If the store's numbers for this case mean something else than today's would."""
    if header.format_version > 1:
        return None
    case, problem = workflow.cases[point], built.experiment.problem
    parts = case.measure.nested() if case.measure else ()
    layers = [each for each in parts if isinstance(each, AtomsSpec)]
    if problem.fit:
        change = "fitted its networks by another rule"
    elif problem.precision != case.precision:
        change = "computed it in float32, which loses too much at these sizes"
    elif any(layer.infers_bias(builder.folder) for layer in layers):
        change = "left out the checkpoint's output bias"
    else:
        return None
    return InputError(
        f"{workflow.describe(point)}: the store is from ridgemc 0.1, which {change}, so this case "
        "cannot be continued or exported; run the workflow into a new store"
    )


def with_defaults_of(header: Header, settings: dict[str, Any]) -> dict[str, Any]:
    """Flat settings, as the store's own version would have written them."""
    if header.format_version > 1:
        return settings
    stored = dotted.flattened(header.workflow)
    # These may only spell out how that version read a file. If not, the first draws differ.
    known = {
        key: value
        for key, value in settings.items()
        if key in stored or not (key in _TABLE_KEYS or (key.endswith(".bias") and value is False))
    }
    return {key: value for key, value in _DEFAULTS.items() if stored.get(key) == value} | known


def upgraded(earlier: Results, header: Header, outdated: Mapping[CaseIndex, InputError]) -> Header:
    """The store takes the new format, unless it holds outdated cases. Those cannot grow."""
    if not any(map(earlier.includes, outdated)):
        return header
    workflow, stored = header.workflow, dotted.flattened(earlier.header.workflow)
    for key in sorted(_DEFAULTS.keys() & stored.keys()):
        workflow = dotted.with_value(workflow, key, stored[key])
    variables = {
        name: each for name, each in header.variables.items() if name in format_1.VARIABLES
    }
    header = replace(header, workflow=workflow, variables=variables, format_version=1)
    grown = earlier.grown(header)
    finished = grown.finished().all(axis=(-2, -1)) & grown.described()
    for case, error in outdated.items():
        if not finished[case]:
            raise error
    return header
