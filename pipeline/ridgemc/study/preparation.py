"""A workflow made ready to run: each case checked, and laid out as its store is."""

from __future__ import annotations

import math
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import psutil

from ridgemc import __version__
from ridgemc.common.arrays import Array
from ridgemc.common.dotted import value_at
from ridgemc.common.folder import Folder
from ridgemc.common.labels import CASE, dimension_name
from ridgemc.errors import InputError, RunError, located
from ridgemc.execution.experiment import Experiment
from ridgemc.problems.builder import Builder
from ridgemc.store.header import Header
from ridgemc.store.records import CaseRecords, Records
from ridgemc.store.results import CaseIndex, Results
from ridgemc.store.storage import Storage
from ridgemc.store.variables import CASE_VARIABLES
from ridgemc.study import cases, extension, upgrade
from ridgemc.study.cases import Built, CheckedCase
from ridgemc.workflow.workflow import Workflow

_MAX_VALUES = 10**8  # of one variable
_KEPT_BYTES = 2**27  # of cases that wait for their turn; the others are built again then


class Study:
    """Making one changes nothing on disk, and refuses a workflow that does not fit `earlier`."""

    def __init__(
        self, workflow: Workflow, storage: Storage | None = None, earlier: Results | None = None
    ) -> None:
        self.workflow, self._records, self._earlier = workflow, Records(storage), earlier
        self._builder = Builder(Folder(workflow.folder))
        self._kept: dict[CaseIndex, Built] = {}
        self._outdated: dict[CaseIndex, InputError] = {}
        sweep, widths = workflow.sweep, workflow.widths
        if earlier:
            with located(storage):
                sweep, widths = extension.grown_axes(earlier.header, workflow)
        self.cases = list(self._checked_cases(sweep, widths))
        self.header = self._header(sweep, widths)
        if earlier:
            with located(storage):
                extension.check_contents(earlier.header, self._builder.folder)
                for case in self.cases:
                    extension.check_draws(earlier, case)
            self.header = upgrade.upgraded(earlier, self.header, self._outdated)

    def results(self) -> Results:
        """What earlier runs left, and all that is known of each case before any trial."""
        results = self._earlier.grown(self.header) if self._earlier else Results(self.header)
        for case in self.cases:
            _describe(results, case)
        return results

    def unsolved(self) -> list[list[CheckedCase]]:
        """The cases whose Γ is still to be computed, in groups that share one."""
        groups: dict[str, list[CheckedCase]] = {}
        for case in self.cases:
            if case.solving:
                groups.setdefault(case.solving.record, []).append(case)
        return list(groups.values())

    def solved(
        self, group: list[CheckedCase], record: Mapping[str, Array], results: Results
    ) -> Iterator[CheckedCase]:
        """Keep a group's Γ at once. Each case is checked with it when its turn comes."""
        self._records.write(self.workflow.cases[group[0].point].measure_record, record)
        return (self._checked_again(case, results) for case in group)

    def records(self, case: CaseIndex) -> CaseRecords:
        return CaseRecords(self._records, case)

    def experiment(self, case: CheckedCase) -> Experiment:
        """Ask once, when the case is about to run. A basis that it draws in goes on record."""
        records = self.records(case.index)
        if (built := self._kept.pop(case.index, None)) is None:
            with _since_the_run_began():
                built = cases.build(self.workflow, case.point, self._builder, records)
                extension.check_contents(self.header, self._builder.folder)
            self._builder.forget_earlier_cases()
        if built.new_basis is not None:
            records.write("basis", {"basis": built.new_basis})
        return built.experiment

    def _checked_again(self, case: CheckedCase, results: Results) -> CheckedCase:
        records, widths = self.records(case.index), np.array(self.header.widths)
        with _since_the_run_began():
            case, built = cases.check(self.workflow, case.point, self._builder, records, widths, {})
            extension.check_contents(self.header, self._builder.folder)
            extension.check_draws(results, case)
        self._builder.forget_earlier_cases()
        self._kept[case.index] = built
        _describe(results, case)
        return case

    def _checked_cases(
        self, sweep: dict[str, list[Any]], widths: list[int]
    ) -> Iterator[CheckedCase]:
        workflow, earlier, builder = self.workflow, self._earlier, self._builder
        places = {key: {value: i for i, value in enumerate(each)} for key, each in sweep.items()}
        process, limit, has_room = psutil.Process(), None, True
        for point in workflow.cases:
            named = dict(zip(workflow.sweep, point, strict=True))
            index = tuple(places[key][named[key]] for key in sweep)
            stored = earlier.of_case(index) if earlier else {}
            case, built = cases.check(
                workflow, point, builder, self.records(index), np.array(widths), stored
            )
            if earlier and (
                refusal := upgrade.refusal(earlier.header, workflow, point, built, builder)
            ):
                self._outdated[index] = refusal
            # From after the first case, which also loads libraries.
            limit = limit or process.memory_info().rss + _KEPT_BYTES
            if has_room := has_room and process.memory_info().rss <= limit:
                self._kept[index] = built
            else:
                builder.forget_earlier_cases()
            yield case

    def _header(self, sweep: dict[str, list[Any]], widths: list[int]) -> Header:
        old, folder = self._earlier and self._earlier.header, self._builder.folder
        variables = (old.variables if old else {}) | CASE_VARIABLES
        for case in self.cases:
            variables |= case.variables
        having = {
            name: [list(each.index) for each in self.cases if name in each.variables]
            for name in variables
        }
        header = Header(
            workflow=self.workflow.resolved(sweep),
            swept={dimension_name(key): _labels(key, values) for key, values in sweep.items()},
            listed=self._listed(sweep[CASE]) if self.workflow.entries else {},
            trials=self.workflow.trials,
            widths=widths,
            largest_dim=max(case.values["input_dim"] for case in self.cases),
            file_digests=dict(folder.digests),
            folder=str(folder.path),
            versions=old.versions if old else _versions(),
            variables=variables,
            only_in={
                name: sorted(each) for name, each in having.items() if len(each) < len(self.cases)
            },
            object_digests=folder.object_digests | (old.object_digests if old else {}),
        )
        for name in (name for name in variables if math.prod(header.shape(name)) > _MAX_VALUES):
            raise InputError(
                f"{self.workflow.name}: {name} would hold over {_MAX_VALUES:,} numbers; "
                "lower trials, widths or the sweep"
            )
        return header

    def _listed(self, numbers: list[int]) -> dict[str, list[Any]]:
        """Each stored case's value of each key that an entry sets, or has set in an earlier run."""
        keys = [*(self._earlier.header.listed if self._earlier else ())]
        keys += [key for entry in self.workflow.entries for key in entry]
        tables = [self.workflow.cases[(number,)].model_dump() for number in numbers]
        return {key: [value_at(each, key) for each in tables] for key in dict.fromkeys(keys)}


def _describe(results: Results, case: CheckedCase) -> None:
    for name in case.values.keys() & results.arrays.keys():
        value = case.values[name]
        if name == "rounding_error":  # earlier trials may have run in a lower precision
            value = np.fmax(value, results.arrays[name][case.index])
        results.update(name, case.index, value)


@contextmanager
def _since_the_run_began() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise RunError(f"since the run began, {error}") from error


def _labels(key: str, values: list[object]) -> list[object]:
    """A user's own parameter may be whole today and not tomorrow, and a label's type is fixed."""
    if key == CASE:
        return list(range(len(values)))
    is_own = "params" in key.split(".")
    return [float(value) if is_own and type(value) is int else value for value in values]


@cache
def _versions() -> dict[str, str]:
    names = "numpy", "scipy", "numba", "dask", "zarr"
    libraries = {name: import_module(name).__version__ for name in names}
    return {"ridgemc": __version__, "python": platform.python_version(), **libraries}
