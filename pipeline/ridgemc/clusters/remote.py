"""Run graphs on a `distributed` cluster."""

from __future__ import annotations

import asyncio
import pickle
import time
import uuid
from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any, Protocol
from weakref import WeakSet

import cloudpickle
import distributed
from dask.task_spec import Task, TaskRef
from distributed.comm.core import CommClosedError

from ridgemc.clusters.version_check import version_checked
from ridgemc.clusters.waiting import Reminder, result_of
from ridgemc.errors import RunError
from ridgemc.execution.graphs import Graph
from ridgemc.networks import gpu

_PIECE_BYTES = 2**22  # well below the size at which Dask warns of a large graph
_LOOK_SECONDS = 1


class WorkerJobs(Protocol):
    """What supplies the workers of a cluster that grows."""

    threads: int  # once all that it has asked for have come

    @property
    def awaited(self) -> str:
        """The jobs that should bring workers, in words."""

    def poll(self, seconds_left: float) -> None: ...


class OnCluster:
    shortest_task = 0.05

    def __init__(self, client: distributed.Client, jobs: WorkerJobs | None = None) -> None:
        """Refuses the cluster if any of its present workers has another ridgemc."""
        self._client, self._jobs = client, jobs
        self._run_checked = version_checked()
        self._workers: dict[str, int] = {}  # their threads, by address
        self._checks: list[Future[Any]] = []
        self._sent: WeakSet[distributed.Future[Any]] = WeakSet()
        self._next_look, self._reminder = 0.0, Reminder()
        self._look()
        while self._checks:
            result_of(self._checks.pop(), "the workers to report their versions")

    @property
    def threads(self) -> int:
        return max(1, sum(self._workers.values()), self._jobs.threads if self._jobs else 0)

    def poll(self, seconds_left: float) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_SECONDS
        self._look()
        for check in [each for each in self._checks if each.done()]:
            self._checks.remove(check)
            check.result()
        if self._jobs:
            self._jobs.poll(seconds_left)
        if self._workers:
            self._reminder.reset()
        else:
            jobs = f" ({self._jobs.awaited})" if self._jobs else ""
            self._reminder.waiting_for(f"workers{jobs}")

    def share(self, value: object) -> Any:
        """Scattered data dies with its workers, but the scheduler can run these tasks again."""
        try:
            pickled, token = cloudpickle.dumps(value), uuid.uuid4().hex
        except (TypeError, pickle.PicklingError) as error:
            raise RunError(
                f"your measure or activation cannot be sent to workers: {error}; "
                "remove that object from it, or run on threads"
            ) from error
        pieces = [
            self._client.submit(
                bytes, pickled[start : start + _PIECE_BYTES], key=f"send-problem-{token}-{start}"
            )
            for start in range(0, len(pickled), _PIECE_BYTES)
        ]
        whole = Task(f"load-problem-{token}", _unpickled, *(TaskRef(piece.key) for piece in pieces))
        return _Shared(self._send({whole.key: whole}, whole.key))

    def submit(self, graph: Graph) -> Future[Any]:
        return self._start(_fetch(self._send(graph.tasks, graph.output)))

    def release(self) -> None:
        """Free the cluster now, even if a traceback keeps this run's futures alive."""
        for future in list(self._sent):
            future.release()

    def _send(self, tasks: dict[Any, Task], output: Any) -> distributed.Future[Any]:
        checked = {
            key: Task(
                key,
                self._run_checked,
                pickle.dumps(task),
                *map(TaskRef, sorted(task.dependencies)),
            )
            for key, task in tasks.items()
        }
        self._require_scheduler()
        future: distributed.Future[Any] = self._client.get(checked, output, sync=False)
        self._sent.add(future)
        return future

    def _look(self) -> None:
        """Count the workers, and start a check of those that are new."""
        self._require_scheduler()
        known = self._workers
        self._workers = result_of(self._start(self._count_threads()), "the scheduler to answer")
        if new := self._workers.keys() - known.keys():
            self._checks.append(self._start(self._check(new)))

    async def _count_threads(self) -> dict[str, int]:
        return dict(await self._client.nthreads())

    async def _check(self, addresses: Collection[str]) -> None:
        client, workers = self._client, list(addresses)
        answers = await client.run(self._run_checked, workers=workers, on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):  # else it left
                raise RunError(f"{address}: {answer}")
        await client.run(_take_card, workers=workers, on_error="ignore")

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise RunError("the connection to the scheduler was lost")

    def _start(self, coroutine: Any) -> Future[Any]:
        """On the client's own event loop, so that the run loop never waits for a worker."""
        loop: Any = self._client.loop
        return asyncio.run_coroutine_threadsafe(_while_connected(coroutine), loop.asyncio_loop)


@contextmanager
def on_client(client: distributed.Client, jobs: WorkerJobs | None = None) -> Iterator[OnCluster]:
    """The client stays open."""
    engine = OnCluster(client, jobs)
    try:
        yield engine
    finally:
        engine.release()


class _Shared(TaskRef):
    """Keeps a value on the cluster while it lives, and pickles as a mere reference."""

    def __init__(self, future: distributed.Future[Any]) -> None:
        super().__init__(future.key)
        self._future = future


async def _while_connected(coroutine: Any) -> Any:
    try:
        return await coroutine
    except CommClosedError as error:
        raise RunError("the connection to the scheduler was lost") from error


async def _fetch(future: distributed.Future[Any]) -> Any:
    # Shielded, because a client's fetches share one request, which must not be cancelled.
    [outcome] = await asyncio.shield(asyncio.gather(future, return_exceptions=True))
    if isinstance(outcome, distributed.KilledWorker):
        deaths = outcome.allowed_failures + 1
        raise RunError(f"{deaths} workers died on one task; do they lack memory?") from outcome
    if isinstance(outcome, CancelledError | asyncio.CancelledError):
        raise RunError("the scheduler was lost, or has cancelled the work") from outcome
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome.value


def _take_card(dask_worker: distributed.Worker) -> None:
    """Dask numbers the workers that start together, and keeps the number through a restart."""
    number = str(dask_worker.name).rpartition("-")[2]
    gpu.first_card = int(number) if number.isdecimal() else 0


def _unpickled(*pieces: bytes) -> Any:
    return pickle.loads(b"".join(pieces))
