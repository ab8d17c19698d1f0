"""Stores of format 1. Most of their cases still mean the same, and the others stay as they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ridgemc.errors import InputError
from ridgemc.folder import Folder
from ridgemc.measures.atoms import AtomsSpec
from ridgemc.store.layout import Header
from ridgemc.store.results import Results
from ridgemc.study import keys
from ridgemc.study.case import Case
from ridgemc.study.facts import Prepared
from ridgemc.study.problem import Problem

_DEFAULT_RIDGE = 1e-10


def change_since_format_1(case: Case, problem: Problem, folder: Folder) -> str | None:
    if problem.fitting:
        return "fitted its networks by another rule"
    if problem.precision != case.precision:
        return "computed it in float32, which loses too much at these sizes"
    if any(
        isinstance(each, AtomsSpec) and each.infers_bias(folder) for each in case.measure.nested()
    ):
        return "left out the checkpoint's output bias"
    return None


def with_defaults_of(header: Header, settings: dict[str, Any]) -> dict[str, Any]:
    """Flat settings, with what the store's own version would have filled in."""
    stored = keys.flattened(header.workflow).get("fit.ridge")
    is_default = header.format_version == 1 and stored == _DEFAULT_RIDGE
    return {"fit.ridge": stored} | settings if is_default else settings


def upgraded(earlier: Results, header: Header, cases: Sequence[Prepared]) -> Header:
    """The store takes the new format, unless it holds outdated cases. Those cannot grow."""
    old = earlier.header
    outdated = [case for case in cases if case.outdated]
    if not any(earlier.includes(case.index) for case in outdated):
        return header
    workflow = header.workflow
    if (ridge := keys.flattened(old.workflow).get("fit.ridge")) is not None:
        workflow = keys.with_value(workflow, "fit.ridge", ridge)
    header = replace(header, workflow=workflow, format_version=1)
    grown = earlier.grown(header)
    finished = grown.finished().all(axis=(-2, -1)) & grown.described()
    for case in outdated:
        if not finished[case.index]:
            check_current(case)
    return header


def check_current(case: Prepared) -> None:
    if case.outdated:
        raise InputError(
            f"{case.name}: the store is from ridgemc 0.1, which {case.outdated}, so this case "
            "cannot be continued or exported; run the workflow into a new store"
        )
