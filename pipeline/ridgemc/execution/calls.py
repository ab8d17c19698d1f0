"""Work that a driver decides on step by step, outside any study."""

from collections.abc import Callable
from typing import Any

from ridgemc.common.arrays import Array
from ridgemc.execution.engine import Engine
from ridgemc.execution.experiment import Experiment
from ridgemc.execution.graphs import Graph
from ridgemc.execution.loop import Job, Loop
from ridgemc.execution.progress import Progress
from ridgemc.execution.rounds import RoundJobs
from ridgemc.metrics.base import Rounds


class Calls:
    """Each waits for its result. Meanwhile `report` gets the finished share of that call."""

    def __init__(
        self, name: str, experiment: Experiment, engine: Engine, report: Callable[[float], None]
    ) -> None:
        self._name, self._engine, self._report = name, engine, report
        self.experiment, self.share = experiment, engine.share
        self.shared = engine.share(experiment)

    def graph(self) -> Graph:
        return Graph(self.experiment, self.shared)

    def result(self, graph: Graph) -> Any:
        results: list[Any] = []

        def finish(result: Any) -> list[Job]:
            results.append(result)
            return []

        self._run(Progress(1), [Job(self._name, graph, 1, finish)])
        return results[0]

    def one(self, stage: str, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.each(stage, function, [arguments])[0]

    def each(self, stage: str, function: Callable[..., Any], calls: list[Any]) -> list[Any]:
        """Side by side, with each of these tuples of arguments."""
        graph = self.graph()
        graph.add("join", list, [graph.add(stage, function, *arguments) for arguments in calls])
        return list(self.result(graph))

    def rounds(self, rounds: Rounds, seconds: float) -> dict[str, Array]:
        found, progress = dict[str, Array](), Progress(seconds)
        how = self._engine, self.graph, found.update, progress
        self._run(progress, RoundJobs(self._name, rounds, *how, seconds).next_jobs())
        return found

    def _run(self, progress: Progress, jobs: list[Job]) -> None:
        Loop(self._engine, progress, self._report, lambda: None).run(jobs)
