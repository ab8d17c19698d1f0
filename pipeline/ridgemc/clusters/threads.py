"""The default engine: Dask's threaded scheduler, with no server."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import dask.threaded

from ridgemc.execution.graphs import Graph
from ridgemc.networks.blas import serial_blas


class Threads:
    shortest_task = 0.004

    def __init__(self, threads: int, workers: ThreadPoolExecutor, jobs: ThreadPoolExecutor) -> None:
        self.threads, self._workers, self._jobs = threads, workers, jobs

    def poll(self, seconds_left: float) -> None:
        """Threads neither come nor go."""

    def share(self, value: object) -> object:
        return value

    def submit(self, graph: Graph) -> Future[Any]:
        # Dask's scheduler blocks, so each job gets a thread that waits while the workers compute.
        get = dask.threaded.get
        return self._jobs.submit(get, graph.tasks, graph.output, pool=self._workers, callbacks=())


@contextmanager
def on_threads(threads: int) -> Iterator[Threads]:
    workers = ThreadPoolExecutor(threads, "ridgemc-worker")
    jobs = ThreadPoolExecutor(4 * threads, "ridgemc-job")
    try:
        with serial_blas():
            yield Threads(threads, workers, jobs)
    finally:
        for pool in (jobs, workers):
            pool.shutdown(wait=False, cancel_futures=True)
