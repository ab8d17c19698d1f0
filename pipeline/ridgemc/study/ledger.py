"""The driver's account of one case: what is still to do, and the sums that are under way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ridgemc.arrays import Array
from ridgemc.store.layout import VARIABLES
from ridgemc.store.records import Records
from ridgemc.store.results import Results
from ridgemc.study.facts import Prepared
from ridgemc.study.schedule import Batch, Job, Pace, Schedule, width_runs
from ridgemc.study.tally import Tally
from ridgemc.study.tasks import Outcome

_Key = tuple[tuple[int, ...], tuple[int, ...]]  # a batch's trials and widths


@dataclass
class _Progress:
    """A batch's tally over its first blocks, and later blocks that came back early."""

    done: tuple[int, Tally | None]  # one value, so that an interrupt cannot part the two
    early: dict[int, tuple[int, Outcome]] = field(default_factory=dict)


class Ledger:
    def __init__(self, case: Prepared, missing: Array, results: Results, records: Records) -> None:
        """Schedule the `missing` (trial, width) cells, carrying on from a killed run's sums."""
        self.case, self._sizes = case, case.facts.sizes
        self._results, self._records = results, records
        self._columns = {width: column for column, width in enumerate(results.header.widths)}
        self._under_way: dict[_Key, _Progress] = {}
        self._has_record = self._is_changed = False
        resumed = list(self._resumed(missing)) if self._sizes.block_count > 1 else []
        fresh = list(self._batches(missing))
        self.schedules = [Schedule(case.facts, each) for each in resumed + fresh]

    def jobs(self, pace: Pace) -> Iterator[Job]:
        for schedule in self.schedules:
            yield from schedule.jobs(pace)

    def greedy_choices(self, trial: int) -> list[int]:
        return greedy_choices(self._records, self.case, trial)

    def enter(self, job: Job, outcome: Outcome) -> None:
        key = tuple(job.batch.trials), tuple(job.batch.widths)
        progress = self._under_way.setdefault(key, _Progress((0, None)))
        progress.early[job.blocks.start] = job.blocks.stop, outcome
        while progress.done[0] in progress.early:  # in order, so that rounding is reproducible
            stop, outcome = progress.early.pop(progress.done[0])
            total = progress.done[1]
            for tally in outcome.tallies:
                total = tally if total is None else total + tally
            assert total is not None
            if stop == self._sizes.block_count:
                self._finish(job.batch, total, outcome)
                del self._under_way[key]
            else:
                progress.done = stop, total
            self._is_changed = True

    def save_progress(self) -> None:
        """Call this after committing results, so that no finished batch is on neither record."""
        if not self._is_changed:
            return
        arrays: dict[str, Array] = {}
        for number, ((trials, widths), progress) in enumerate(self._under_way.items()):
            blocks, total = progress.done
            if total is not None:
                parts = {
                    "trials": trials,
                    "widths": widths,
                    "blocks": blocks,
                    "rows": self._sizes.block_rows,
                    "tally": total.numbers,
                }
                arrays |= {f"{number}.{name}": np.asarray(part) for name, part in parts.items()}
        if arrays or self._has_record:
            self._records.write(self.case.index, "progress", arrays)
        self._has_record, self._is_changed = bool(arrays), False

    def _resumed(self, missing: Array) -> Iterator[Batch]:
        record = self._records.read(self.case.index, "progress")
        self._has_record = self._is_changed = bool(record)
        for number in dict.fromkeys(name.partition(".")[0] for name in record):
            trials, widths, blocks, rows = (
                record[f"{number}.{name}"].tolist()
                for name in ("trials", "widths", "blocks", "rows")
            )
            cells = np.ix_(trials, self._columns_of(widths))
            # A kill may have come between two chunks of this batch, or an upgrade between runs.
            if missing[cells].any() and rows == self._sizes.block_rows:
                missing[cells] = False
                tally = Tally(record[f"{number}.tally"])
                self._under_way[tuple(trials), tuple(widths)] = _Progress((blocks, tally))
                yield Batch(trials, widths, blocks)

    def _batches(self, missing: Array) -> Iterator[Batch]:
        """Trials that lack the same widths go together."""
        trials_by_pattern: dict[bytes, list[int]] = {}
        for trial in np.flatnonzero(missing.any(axis=1)).tolist():
            trials_by_pattern.setdefault(missing[trial].tobytes(), []).append(trial)
        for trials in trials_by_pattern.values():
            widths = sorted(np.compress(missing[trials[0]], list(self._columns)).tolist())
            for run in width_runs(self._sizes, widths):
                yield Batch(trials, run)

    def _finish(self, batch: Batch, total: Tally, outcome: Outcome) -> None:
        index, results = self.case.index, self._results
        for trial, choices in outcome.choices.items():
            if len(choices) > len(self.greedy_choices(trial)):
                self._records.write(index, f"choices-{trial}", {"choices": choices})
        values = total.finalised(self._sizes.inputs) | outcome.searched
        if not self._sizes.signs:
            del values["sign_bound"]
        if self.case.facts.refutes_bound(values["weight_norm"], np.array(batch.widths)):
            results.put("bound", index, np.nan, np.arange(len(self._columns)))
        for name, array in values.items():
            if VARIABLES[name].dims:
                cells = [np.array(batch.trials), self._columns_of(batch.widths)]
                results.put(name, index, array, *cells, *map(np.arange, array.shape[2:]))
            elif not results.holds(name, index):
                results.put(name, index, array[0, 0])

    def _columns_of(self, widths: Sequence[int]) -> Array:
        return np.array([self._columns[width] for width in widths])


def greedy_choices(records: Records, case: Prepared, trial: int) -> list[int]:
    record = records.read(case.index, f"choices-{trial}") if case.facts.sizes.pool else {}
    return list(map(int, record.get("choices", ())))


def open_ledgers(cases: Sequence[Prepared], results: Results, records: Records) -> list[Ledger]:
    missing, described = ~results.finished(), results.described()
    ledgers = []
    for case in cases:
        cells = missing[case.index]
        if not (described[case.index] or cells.any()):
            # Any cell yields the reference's norms.
            cells[0, np.argmin(results.header.widths)] = True
        ledgers.append(Ledger(case, cells, results, records))
    return ledgers
