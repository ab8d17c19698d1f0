"""The driver's side of one case: the jobs for what is missing, and where their results go."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import RunError
from ridgemc.execution.engine import Engine
from ridgemc.execution.experiment import Experiment, Outcome, Statistics
from ridgemc.execution.graphs import Graph
from ridgemc.execution.loop import Job
from ridgemc.execution.partial_sums import PartialSums
from ridgemc.execution.progress import Progress
from ridgemc.execution.rounds import RoundJobs
from ridgemc.execution.schedule import JobPlan, Schedule, TaskSize, TrialGroup, schedules
from ridgemc.methods import Networks
from ridgemc.metrics import Metric
from ridgemc.store.records import CaseRecords
from ridgemc.store.results import Results
from ridgemc.store.variables import CELL


class CaseRun:
    def __init__(
        self,
        name: str,
        experiment: Experiment,
        results: Results,
        records: CaseRecords,
        engine: Engine,
        progress: Progress,
    ) -> None:
        self._name, self._experiment, self._results = name, experiment, results
        self._records, self._engine, self._progress = records, engine, progress
        self._columns = {width: column for column, width in enumerate(results.header.widths)}
        self._new_graph = partial(Graph, experiment, engine.share(experiment))
        self._sums = PartialSums(experiment)
        self._has_record = False

    def schedules(self, missing: Array) -> list[Schedule]:
        """For the `missing` (trial, width) cells, carrying on from a killed run's sums."""
        found, record = [], self._records.read("progress")
        self._has_record = bool(record)
        for group, total in self._sums.recorded(record):
            cells = np.ix_(np.array(group.trials), self._columns_of(group.widths))
            if missing[cells].any():  # a kill may have come between two chunks of its results
                missing[cells] = False
                self._sums.resume(group, total)
                found.append(Schedule(self._experiment, group))
        lacking_alike: dict[bytes, list[int]] = {}
        for trial in np.flatnonzero(missing.any(axis=1)).tolist():
            lacking_alike.setdefault(missing[trial].tobytes(), []).append(trial)
        for trials in lacking_alike.values():
            widths = sorted(np.compress(missing[trials[0]], list(self._columns)).tolist())
            found += schedules(self._experiment, trials, widths)
        return found

    def jobs(self, schedule: Schedule, size: TaskSize, changed: set[CaseRun]) -> Iterator[Job]:
        """It joins `changed` whenever it has progress to save."""
        for plan in schedule.plans(size):
            graph = self._new_graph().add_job(plan, self._records.of_trial)
            yield Job(self._name, graph, plan.seconds, partial(self._finish, plan, changed))

    def save_progress(self) -> None:
        """Call this after committing results, so that no finished trial is on neither record."""
        if (arrays := self._sums.record()) or self._has_record:
            self._records.write("progress", arrays)
        self._has_record = bool(arrays)

    def _finish(self, plan: JobPlan, changed: set[CaseRun], outcome: Outcome) -> Iterable[Job]:
        group = plan.group
        if self._experiment.problem.block_count > 1:
            changed.add(self)
        for trial, record in outcome.records.items():
            self._records.add_to_trial(trial, record)
        if (total := self._sums.add(group, plan.blocks, outcome.by_block)) is None:
            return ()
        for name, metric in self._experiment.metrics.items():
            values = metric.finalise(total[name], np.array(group.widths))
            metric.check_values(values, (self._computed(group), len(group.widths)))
            self._store(group.trials, group.widths, values)
        return self._follow_ups(group, total, outcome.networks)

    def _follow_ups(
        self, group: TrialGroup, total: Statistics, trials: list[Networks]
    ) -> Iterator[Job]:
        method, widths = self._experiment.method, group.widths
        for place, networks in enumerate(trials):
            served = group.trials if method.is_deterministic else [networks.trial]
            shared = networks if method.keeps_draws else self._engine.share(networks)
            for name, metric in self._experiment.follow_ups.items():
                own = {key: each[place] for key, each in total[name].items()}
                for some, rounds in metric.pieces(networks.trial, shared, widths, own):
                    store = partial(self._store_follow_up, metric, served, some)
                    how = self._engine, self._new_graph, store, self._progress
                    expected = metric.costs(some).follow_up
                    yield from RoundJobs(self._name, rounds, *how, expected).next_jobs()

    def _computed(self, group: TrialGroup) -> int:
        return 1 if self._experiment.method.is_deterministic else len(group.trials)

    def _store_follow_up(
        self, metric: Metric, trials: Sequence[int], widths: Sequence[int], values: Any
    ) -> None:
        metric.check_values(values, (len(widths),))
        self._store(trials, widths, values)

    def _store(
        self, trials: Sequence[int], widths: Sequence[int], values: Mapping[str, Any]
    ) -> None:
        results, case = self._results, self._records.case
        rounding = 1000 * results.arrays["rounding_error"][case]
        for name in (name for name in values if results.header.variables[name].is_fixed):
            if (
                abs(values[name] - (stored := results.arrays[name][case]))
                > rounding + 1e-6 * stored
            ):
                raise RunError(
                    f"{self._name}: {name} is now {values[name]:.7g}, but {stored:.7g} is stored; "
                    "the study has changed, so choose another store"
                )
        for name, value in values.items():
            dims = results.header.variables[name].dims
            if dims[:2] != CELL:
                results.update(name, case, value)
                continue
            if not np.isfinite(value).all():  # it would pass for a value that is still missing
                raise RunError(f"{self._name}: {name} is a NaN, or has overflowed")
            coordinates = [np.arange(np.shape(value)[-1])] * (len(dims) - len(CELL))
            results.put(name, case, value, np.array(trials), self._columns_of(widths), *coordinates)

    def _columns_of(self, widths: Sequence[int]) -> Array:
        return np.array([self._columns[width] for width in widths])
