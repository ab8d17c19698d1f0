"""A metric's rounds of work as jobs, each of which asks for the next."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ridgemc.common.arrays import Array
from ridgemc.execution.engine import Engine
from ridgemc.execution.graphs import Graph
from ridgemc.execution.loop import Job
from ridgemc.execution.progress import Progress
from ridgemc.metrics.base import Rounds, Share


@dataclass
class RoundJobs:
    name: str
    rounds: Rounds
    engine: Engine
    new_graph: Callable[[], Graph]
    store: Callable[[dict[str, Array]], None]
    progress: Progress
    expected: float  # the seconds that the progress still expects of these rounds
    spent: float = 0

    def next_jobs(self, results: Any = None) -> list[Job]:
        try:
            work = self.rounds.send(results)
            while isinstance(work, Share):
                work = self.rounds.send(self.engine.share(work.value))
        except StopIteration as end:
            self.store(end.value)
            self.progress.expect(-self.expected)
            return []
        seconds = sum(each.seconds for each in work)
        self.spent += seconds
        self.expected -= seconds
        if self.expected < 0:  # past its estimate, work is as likely as not to take as long again
            self.progress.expect(self.spent - self.expected)
            self.expected = self.spent
        graph = self.new_graph()
        graph.add(
            "join-round",
            list,
            [graph.add(each.stage, each.function, *each.arguments) for each in work],
        )
        return [Job(self.name, graph, seconds, self.next_jobs)]
