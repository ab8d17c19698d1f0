"""A workflow made ready to run: a problem for each case, laid out as its store is."""

from __future__ import annotations

import platform
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from ridgemc import __version__
from ridgemc.arrays import Array
from ridgemc.errors import InputError, RunError, located
from ridgemc.folder import Folder
from ridgemc.labels import dimension_name
from ridgemc.networks.cores import serial_blas
from ridgemc.store.layout import Header
from ridgemc.store.records import Records
from ridgemc.store.results import CaseIndex, Results
from ridgemc.study import extension
from ridgemc.study.build import Builder
from ridgemc.study.facts import Facts, examine
from ridgemc.study.problem import Problem
from ridgemc.study.workflow import Point, Workflow

_MAX_WORST_INPUT_VALUES = 10**8


@dataclass(frozen=True)
class Prepared:
    """One case."""

    index: CaseIndex
    name: str
    problem: Problem
    facts: Facts
    new_basis: Array | None  # one that the store does not have yet


def prepare(
    workflow: Workflow, point: Point, index: CaseIndex, builder: Builder, records: Records
) -> Prepared:
    kept = records.read(index, "basis").get("basis")
    with located(workflow.describe(point)), serial_blas(), np.errstate(all="ignore"):
        try:
            problem, basis = builder.problem(workflow.cases[point], kept)
            facts = examine(problem)
        except RunError as error:  # a user's function that fails this early is bad input
            raise InputError(str(error)) from error.__cause__
        except OverflowError as error:
            raise InputError("the measure's or the inputs' sizes overflow float64") from error
    return Prepared(
        index, workflow.describe(point), problem, facts, None if kept is not None else basis
    )


class Study:
    """Building one changes nothing on disk, and refuses a workflow that does not fit `earlier`."""

    def __init__(self, workflow: Workflow, earlier: Results | None, records: Records) -> None:
        self.workflow = workflow
        folder = Folder(workflow.folder)
        builder = Builder(folder, workflow.widths[-1])
        if earlier is None:
            sweep, widths = workflow.sweep, workflow.widths
        else:
            sweep, widths = extension.grown_axes(earlier.header, workflow)
        places = {
            key: {value: i for i, value in enumerate(values)} for key, values in sweep.items()
        }
        self.cases = []
        for point in workflow.cases:
            named = dict(zip(workflow.sweep, point, strict=True))
            index = tuple(places[key][named[key]] for key in sweep)
            self.cases.append(prepare(workflow, point, index, builder, records))
        self.header = Header(
            workflow=workflow.resolved() | {"sweep": sweep},
            swept={dimension_name(key): _labels(key, values) for key, values in sweep.items()},
            trials=workflow.trials,
            widths=widths,
            largest_dim=max(case.problem.inputs.dim for case in self.cases),
            file_digests=folder.digests,
            folder=str(folder.path),
            versions=_versions() if earlier is None else earlier.header.versions,
        )
        searched = self.header.has("worst_input").any()
        if searched and np.prod(self.header.shape("worst_input")) > _MAX_WORST_INPUT_VALUES:
            raise InputError(
                f"{workflow.name}: search_sup: the worst inputs would hold over "
                f"{_MAX_WORST_INPUT_VALUES:,} numbers; lower trials, widths or the sweep"
            )
        if earlier is not None:
            extension.check_files(earlier.header, folder.digests)
            for case in self.cases:
                extension.check_draws(earlier, case.index, case.facts)

    def describe_cases(self, results: Results) -> None:
        """Enter what is known of each case before any trial, where the store lacks it."""
        widths = np.array(self.header.widths)
        for case in self.cases:
            measure, facts = case.problem.measure, case.facts
            known = {
                "draw_fingerprint": facts.fingerprint,
                "total_variation": measure.total_variation,
                "rounding_error": facts.rounding_error,
                "input_dim": measure.inputs.dim,
                "law": measure.law,
            }
            for name, value in known.items():
                if not results.holds(name, case.index):
                    results.put(name, case.index, value)
            if not results.holds("bound", case.index):
                bounds = facts.bound_constant / np.sqrt(widths)
                results.put("bound", case.index, bounds, np.arange(len(widths)))


def _labels(key: str, values: list[object]) -> list[object]:
    """A user's own parameter may be whole today and not tomorrow, and a label's type is fixed."""
    is_own = "params" in key.split(".")
    return [float(value) if is_own and type(value) is int else value for value in values]


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "dask", "zarr")}
    return {"ridgemc": __version__, "python": platform.python_version(), **libraries}
