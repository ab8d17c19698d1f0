"""From the `cluster` argument to an engine."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias

from ridgemc.errors import InputError, RunError
from ridgemc.networks.cores import core_count
from ridgemc.study.engines import Engine, on_threads

if TYPE_CHECKING:
    from distributed import Client

ClusterLike: TypeAlias = "str | PathLike[str] | Client"


def engine_for(cluster: ClusterLike, workers: int | None) -> AbstractContextManager[Engine]:
    """Check the arguments at once. Nothing starts until the context is entered."""
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    if cluster == "threads":
        return on_threads(workers or core_count())
    if cluster == "local":
        return _on_local_processes(workers or core_count())
    if isinstance(cluster, str | PathLike):
        return _on_address(str(cluster))
    from ridgemc.study.remote import OnCluster

    return nullcontext(OnCluster(cluster))


@contextmanager
def _on_local_processes(workers: int) -> Iterator[Engine]:
    from distributed import Client, LocalCluster

    from ridgemc.study.remote import OnCluster

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield OnCluster(client, workers)


@contextmanager
def _on_address(address: str) -> Iterator[Engine]:
    from distributed import Client

    from ridgemc.study.remote import OnCluster

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RunError(f"cannot reach the scheduler at {address}: {error}") from error
    with client:
        yield OnCluster(client)
