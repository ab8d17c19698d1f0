"""The statistics of trials that have met only some blocks of inputs, and their record."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.execution.experiment import Experiment, Statistics
from ridgemc.execution.schedule import TrialGroup


@dataclass
class _Partial:
    done: tuple[int, Statistics | None]  # blocks and their total, which no interrupt can part
    early: dict[int, Statistics] = field(default_factory=dict)  # later blocks that came back first


class PartialSums:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._groups: dict[tuple[tuple[int, ...], tuple[int, ...]], _Partial] = {}

    def add(
        self, group: TrialGroup, blocks: range, by_block: list[Statistics]
    ) -> Statistics | None:
        """Returns the group's total once all blocks are in."""
        partial = self._groups.setdefault(_key(group), _Partial((0, None)))
        partial.early.update(zip(blocks, by_block, strict=True))
        while (done := partial.done[0]) in partial.early:  # in order, so that rounding repeats
            total, later = partial.done[1], partial.early.pop(done)
            total = later if total is None else self._experiment.combine(total, later)
            if done + 1 == self._experiment.problem.block_count:
                del self._groups[_key(group)]
                return total
            partial.done = done + 1, total
        return None

    def record(self) -> dict[str, Array]:
        """Arrays named GROUP.PART, or GROUP.METRIC.PART."""
        arrays: dict[str, Array] = {}
        rows = self._experiment.problem.block_rows
        for number, ((trials, widths), partial) in enumerate(self._groups.items()):
            blocks, total = partial.done
            if total is not None:
                parts = {"trials": trials, "widths": widths, "blocks": blocks, "rows": rows}
                parts |= {"metrics": list(total)}
                parts |= {
                    f"{name}.{key}": each for name in total for key, each in total[name].items()
                }
                arrays |= {f"{number}.{name}": np.asarray(part) for name, part in parts.items()}
        return arrays

    def recorded(self, record: dict[str, Array]) -> Iterator[tuple[TrialGroup, Statistics]]:
        """The groups that can carry on: another version may have had other blocks or metrics."""
        for number in dict.fromkeys(name.partition(".")[0] for name in record):
            own = _under(record, number)
            total = {name: _under(own, name) for name in self._experiment.metrics}
            if own["rows"] == self._experiment.problem.block_rows and set(total) <= set(
                own.get("metrics", ())
            ):
                yield (
                    TrialGroup(*(own[key].tolist() for key in ("trials", "widths", "blocks"))),
                    total,
                )

    def resume(self, group: TrialGroup, total: Statistics) -> None:
        self._groups[_key(group)] = _Partial((group.first_block, total))


def _key(group: TrialGroup) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return tuple(group.trials), tuple(group.widths)


def _under(arrays: dict[str, Array], name: str) -> dict[str, Array]:
    prefix = f"{name}."
    return {
        key.removeprefix(prefix): each for key, each in arrays.items() if key.startswith(prefix)
    }
