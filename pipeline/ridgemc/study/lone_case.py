"""One case of a workflow, checked and built outside any study."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ridgemc.common.folder import Folder
from ridgemc.common.spec import fold_case, read_toml
from ridgemc.execution.calls import Calls
from ridgemc.execution.experiment import Experiment
from ridgemc.inputs import with_count
from ridgemc.metrics.certificate import Certificate
from ridgemc.problems.builder import Builder
from ridgemc.store.records import CaseRecords, Records
from ridgemc.study import cases, stored
from ridgemc.study.preparation import Study
from ridgemc.workflow.workflow import Point, Workflow

ONE_NETWORK: dict[str, Any] = {"trials": 1, "widths": [1]}  # keys that mean nothing here


class LoneCase:
    """A Γ that is to be computed has a stand-in, until `solve`."""

    def __init__(self, workflow: Workflow, point: Point, needs_fit: bool = False) -> None:
        self._workflow, self._point, self.settings = workflow, point, workflow.cases[point]
        self.folder, self._records = Folder(workflow.folder), CaseRecords(Records(None), ())
        self._builder = Builder(self.folder, needs_fit)
        self.experiment = self._checked()

    @classmethod
    def load(
        cls,
        path: Path,
        labels: Mapping[str, Any],
        defaults: dict[str, Any],
        needs_fit: bool = False,
    ) -> LoneCase:
        """`defaults` stand for keys that the file leaves out, as it may those of a study."""
        table = {fold_case(key): value for key, value in read_toml(path).items()}
        table |= {key: with_count(table[key]) for key in table.keys() & {"inputs"}}
        workflow = Workflow.of_file(path, ONE_NETWORK | defaults | table)
        if not (workflow.sweep or labels):
            return cls(workflow, (), needs_fit)
        header = Study(workflow).header
        point = stored.point_of(header, workflow, stored.case_index(header, labels))
        return cls(workflow, point, needs_fit)

    def certificate(self) -> Certificate:
        return Certificate(
            self.experiment.problem, self.experiment.method.timings, Certificate.Keys()
        )

    def certifying(self) -> Experiment:
        """With a certificate as its only metric."""
        return replace(self.experiment, metrics={"certify": self.certificate()})

    def solve(self, calls: Calls, tolerance: float) -> None:
        solver, graph = self.experiment.problem.solver, calls.graph()
        assert solver is not None
        replace(solver, tolerance=tolerance).add_tasks(graph)
        self._records.shared.write(self.settings.measure_record, calls.result(graph))
        self.experiment = self._checked()

    def _checked(self) -> Experiment:
        how = self._builder, self._records, np.array([1])
        return cases.check(self._workflow, self._point, *how, {})[1].experiment
