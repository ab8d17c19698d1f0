"""What runs the graphs of jobs."""

from concurrent.futures import Future
from typing import Any, Protocol

from ridgemc.execution.graphs import Graph


class Engine(Protocol):
    shortest_task: float  # seconds that hide the cost of scheduling

    @property
    def threads(self) -> int:
        """How many tasks can run at once, now or once the cluster has grown."""

    def poll(self, seconds_left: float) -> None:
        """Called often, with the estimated core-seconds of work left. Raises if all is not well."""

    def share(self, value: object) -> Any:
        """Something that tasks can take in place of `value`, without each carrying a copy."""

    def submit(self, graph: Graph) -> Future[Any]: ...
