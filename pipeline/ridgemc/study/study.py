"""A workflow made ready to run: each case checked, and laid out as its store is."""

from __future__ import annotations

import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version

import numpy as np
import psutil

from ridgemc import __version__
from ridgemc.arrays import Array
from ridgemc.errors import InputError, RunError, located
from ridgemc.folder import Folder
from ridgemc.labels import dimension_name
from ridgemc.networks.cores import serial_blas
from ridgemc.store.layout import Header
from ridgemc.store.records import Records
from ridgemc.store.results import CaseIndex, Results
from ridgemc.study import extension, upgrade
from ridgemc.study.build import Builder
from ridgemc.study.facts import Prepared
from ridgemc.study.problem import Problem
from ridgemc.study.workflow import Point, Workflow

_MAX_WORST_INPUT_VALUES = 10**8
_KEPT_BYTES = 2**27  # of problems that wait for their turn; the others are built again then

_log = logging.getLogger(__name__)


def prepare(
    workflow: Workflow,
    point: Point,
    index: CaseIndex,
    builder: Builder,
    records: Records,
    is_old: bool,
) -> tuple[Prepared, Problem, Array | None]:
    """The case, its problem, and a basis that the store does not have yet.

    `is_old` says that the store has format 1.
    """
    case, name = workflow.cases[point], workflow.describe(point)
    kept = records.read(index, "basis").get("basis")
    with _building(name):
        problem, basis, facts = builder.examined(case, kept)
    if problem.precision != case.precision:
        _log.info("%s: float32 would lose too much at these sizes, so it runs in float64", name)
    outdated = upgrade.change_since_format_1(case, problem, builder.folder) if is_old else None
    return Prepared(index, point, name, facts, outdated), problem, basis if kept is None else None


@contextmanager
def _building(name: str) -> Iterator[None]:
    with located(name), serial_blas(), np.errstate(all="ignore"):
        try:
            yield
        except RunError as error:  # a user's function that fails this early is bad input
            raise InputError(str(error)) from error.__cause__
        except OverflowError as error:
            raise InputError("the measure's or the inputs' sizes overflow float64") from error


class Study:
    """Building one changes nothing on disk, and refuses a workflow that does not fit `earlier`."""

    def __init__(self, workflow: Workflow, earlier: Results | None, records: Records) -> None:
        self.workflow, self._records = workflow, records
        self._builder = Builder(folder := Folder(workflow.folder), workflow.widths[-1])
        if earlier is None:
            sweep, widths = workflow.sweep, workflow.widths
        else:
            sweep, widths = extension.grown_axes(earlier.header, workflow)
        self._kept: dict[CaseIndex, tuple[Problem, Array | None]] = {}
        self.cases = list(
            self._prepared(sweep, bool(earlier and earlier.header.format_version == 1))
        )
        self.header = Header(
            workflow=workflow.resolved() | {"sweep": sweep},
            swept={dimension_name(key): _labels(key, values) for key, values in sweep.items()},
            trials=workflow.trials,
            widths=widths,
            largest_dim=max(case.facts.sizes.dim for case in self.cases),
            file_digests=dict(folder.digests),
            folder=str(folder.path),
            versions=_versions() if earlier is None else earlier.header.versions,
            object_digests=folder.object_digests
            | (earlier.header.object_digests if earlier else {}),
        )
        searched = self.header.has("worst_input").any()
        if searched and np.prod(self.header.shape("worst_input")) > _MAX_WORST_INPUT_VALUES:
            raise InputError(
                f"{workflow.name}: search_sup: the worst inputs would hold over "
                f"{_MAX_WORST_INPUT_VALUES:,} numbers; lower trials, widths or the sweep"
            )
        if earlier is not None:
            extension.check_contents(earlier.header, folder)
            for case in self.cases:
                extension.check_draws(earlier, case.index, case.facts)
            self.header = upgrade.upgraded(earlier, self.header, self.cases)

    def problem(self, case: Prepared) -> Problem:
        """Ask once, when the case is about to run. A basis that it draws in goes on record."""
        if case.index in self._kept:
            problem, basis = self._kept.pop(case.index)
        else:
            kept = self._records.read(case.index, "basis").get("basis")
            try:
                with _building(case.name):
                    problem, basis = self._builder.problem(self.workflow.cases[case.point], kept)
                extension.check_contents(self.header, self._builder.folder)
            except InputError as error:
                raise RunError(f"since the run began, {error}") from error
            self._builder.forget_earlier_cases()
            basis = basis if kept is None else None
        if basis is not None:
            self._records.write(case.index, "basis", {"basis": basis})
        return problem

    def describe_cases(self, results: Results) -> None:
        """Enter what is known of each case before any trial, where the store lacks it."""
        widths = np.array(self.header.widths)
        for case in self.cases:
            index, facts = case.index, case.facts
            is_refuted = facts.refutes_bound(results.arrays["weight_norm"][index], widths)
            bounds = (np.nan if is_refuted else facts.bound_constant) / np.sqrt(widths)
            if not results.agrees("bound", index, bounds):
                results.put("bound", index, bounds, np.arange(len(widths)))
            for name, value in facts.stored.items():
                if name in results.arrays and not results.agrees(name, index, value):
                    results.put(name, index, value)

    def _prepared(self, sweep: dict[str, list[object]], is_old: bool) -> Iterator[Prepared]:
        places = {key: {value: i for i, value in enumerate(each)} for key, each in sweep.items()}
        process, limit, has_room = psutil.Process(), None, True
        for point in self.workflow.cases:
            named = dict(zip(self.workflow.sweep, point, strict=True))
            index = tuple(places[key][named[key]] for key in sweep)
            case, problem, basis = prepare(
                self.workflow, point, index, self._builder, self._records, is_old
            )
            # From after the first case, which also loads libraries.
            limit = limit or process.memory_info().rss + _KEPT_BYTES
            if has_room := has_room and process.memory_info().rss <= limit:
                self._kept[index] = problem, basis
            else:
                self._builder.forget_earlier_cases()
            yield case


def _labels(key: str, values: list[object]) -> list[object]:
    """A user's own parameter may be whole today and not tomorrow, and a label's type is fixed."""
    is_own = "params" in key.split(".")
    return [float(value) if is_own and type(value) is int else value for value in values]


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "dask", "zarr")}
    return {"ridgemc": __version__, "python": platform.python_version(), **libraries}
