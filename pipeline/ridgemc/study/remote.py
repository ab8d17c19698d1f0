"""Run graphs on a `distributed` cluster."""

from __future__ import annotations

import pickle
import time
import uuid
from typing import Any

import cloudpickle
from distributed import Client

from ridgemc.study.engines import Pending
from ridgemc.study.graphs import Graph

_PIECE_BYTES = 2**22  # well below the size at which Dask warns of a large graph


class OnCluster:
    shortest_task = 0.05

    def __init__(self, client: Client, expected_threads: int = 1) -> None:
        self._client, self._expected = client, expected_threads
        self._counted, self._threads = -1e9, 0

    @property
    def threads(self) -> int:
        if time.monotonic() > self._counted + 5:
            self._counted, self._threads = time.monotonic(), sum(self._client.nthreads().values())
        return max(self._expected, self._threads)

    def share(self, value: object) -> Any:
        """Scattered data dies with its workers, but the scheduler can run these tasks again."""
        pickled, token = cloudpickle.dumps(value), uuid.uuid4().hex
        pieces = [
            self._client.submit(
                bytes, pickled[start : start + _PIECE_BYTES], key=f"piece-{token}-{start}"
            )
            for start in range(0, len(pickled), _PIECE_BYTES)
        ]
        return self._client.submit(_unpickled, *pieces, key=f"problem-{token}")

    def submit(self, graph: Graph) -> Pending:
        future: Pending = self._client.get(graph.tasks, graph.output, sync=False)
        return future


def _unpickled(*pieces: bytes) -> Any:
    return pickle.loads(b"".join(pieces))
