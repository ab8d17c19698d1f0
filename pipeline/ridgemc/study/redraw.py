"""Draw a stored network again, and check it against its stored error."""

from __future__ import annotations

import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ridgemc.clusters.threads import on_threads
from ridgemc.common import outputs
from ridgemc.common.arrays import Array
from ridgemc.common.folder import Folder
from ridgemc.common.labels import position
from ridgemc.errors import InputError, RunError, located
from ridgemc.execution.experiment import Experiment
from ridgemc.execution.graphs import Graph
from ridgemc.networks.blas import serial_blas
from ridgemc.networks.cores import core_count
from ridgemc.networks.network import Network
from ridgemc.problems.builder import Builder
from ridgemc.store import reading
from ridgemc.store.locations import storage_at
from ridgemc.store.records import CaseRecords, Records
from ridgemc.study import cases, extension, stored, upgrade
from ridgemc.workflow.workflow import Point, Workflow, as_workflow

Location = str | PathLike[str]


class StoredNetwork:
    """Making one finds it, and refuses a study that would no longer give the stored numbers."""

    def __init__(
        self,
        store: Location,
        width: int,
        trial: int,
        case: Mapping[str, Any],
        workflow: Workflow | Location | None,
    ) -> None:
        storage = storage_at(store)
        self._results = results = reading.read(storage).results
        self._width, self._trial, header = width, trial, results.header
        with located(storage):
            index = stored.case_index(header, case)
            self._cell = (
                *index,
                position("trial", trial, range(header.trials)),
                position("width", width, header.widths),
            )
            if not (results.finished()[self._cell] and results.described()[index]):
                raise InputError(
                    "this network's error is missing or damaged; run the workflow again"
                )
            chosen = stored.workflow_of(header) if workflow is None else as_workflow(workflow)
            point = stored.point_of(header, chosen, index)
            self._records, self.settings = CaseRecords(Records(storage), index), chosen.cases[point]
            self.folder = Folder(chosen.folder, may_run_code=workflow is not None)
            self._experiment = self._same_experiment(chosen, point)
        self.problem = self._experiment.problem
        self.files_read: list[Path] = outputs.files_read(
            header.attributes(), store, self.folder.path
        )

    def value(self, name: str) -> Any:
        """What the store has of this network or its case, or NaN."""
        if (variable := self._results.header.variables.get(name)) is None:
            return np.full(1, np.nan)
        return self._results.arrays[name][self._cell if variable.dims else self._records.case]

    def drawn(self, keep: bool = False) -> tuple[Network, list[tuple[Array, Array]]]:
        """By the tasks that made it in the run. With `keep`, also inputs and their references."""
        problem, width = self.problem, self._width
        graph = Graph(self._experiment, self._experiment)
        [networks] = graph.add_networks([self._trial], [width], self._records.of_trial)
        graph.add("export", lambda made: made.network(problem, width), networks)
        with on_threads(core_count()) as engine:
            network = problem.network(*engine.submit(graph).result())
        return network, self._verified(network, keep)

    def _same_experiment(self, workflow: Workflow, point: Point) -> Experiment:
        builder, header = Builder(self.folder), self._results.header
        widths = np.array([self._width])
        case, built = cases.check(workflow, point, builder, self._records, widths, {})
        extension.check_contents(header, self.folder)
        extension.check_draws(self._results, case)
        if case.solving:
            raise InputError(stored.NO_MEASURE)
        if refusal := upgrade.refusal(header, workflow, point, built, builder):
            raise refusal
        return built.experiment

    def measured(
        self, network: Network, keep: bool = False
    ) -> tuple[dict[str, float], list[tuple[Array, Array]]]:
        """A network's errors on the study's inputs."""
        problem, measure, kept, largest, total = self.problem, self.problem.measure, [], 0.0, 0.0
        for block in range(problem.block_count):
            x = problem.rows(block)
            values = network(x)
            with serial_blas():
                reference = problem.values(problem.inputs, block * problem.block_rows, x)
            reference = reference if measure.bias is None else reference + measure.bias
            squares = measure.outputs.squared_norms(values.reshape(reference.shape) - reference)
            largest, total = max(largest, squares.max()), total + squares.sum()
            kept += [(x, reference.reshape(values.shape))] if keep else []
        mean = total / problem.inputs.count
        return {"sup_error": math.sqrt(largest), "l2_error": math.sqrt(mean)}, kept

    def _verified(self, network: Network, keep: bool) -> list[tuple[Array, Array]]:
        found, kept = self.measured(network, keep)
        growth = self.value("weight_norm") / (self.problem.measure.total_variation or 1)
        rounding = self.value("rounding_error") * max(growth, 1)
        tolerance = 1000 * (rounding + np.spacing(self.value("reference_sup")))
        for name, error in found.items():
            # Another processor moves an ill-conditioned fit a little, and other draws a lot.
            if abs(error - (before := self.value(name))) > tolerance + 1e-4 * before:
                raise RunError(
                    f"drawn again, the network has {name} {error:.6g}, but {before:.6g} is stored"
                )
        return kept
