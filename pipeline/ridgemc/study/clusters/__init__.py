"""Where a study runs: from the `cluster` argument to an engine."""

from __future__ import annotations

from contextlib import AbstractContextManager
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ridgemc.errors import InputError
from ridgemc.networks.cores import core_count
from ridgemc.study.engines import Engine, on_threads

if TYPE_CHECKING:
    from distributed import Client

ClusterLike: TypeAlias = "str | PathLike[str] | Client"


class Choice(NamedTuple):
    engine: AbstractContextManager[Engine]  # nothing starts until it is entered
    is_here: bool  # whether tasks will run in this machine's memory


def choose(cluster: ClusterLike, workers: int | None) -> Choice:
    """Check the arguments, and whatever files they name."""
    if workers is not None and (isinstance(workers, bool) or not workers >= 1 or workers % 1):
        raise InputError(f"workers must be a whole number, at least 1, not {workers!r}")
    count = None if workers is None else int(workers)
    if isinstance(cluster, str) and cluster.lower() == "threads":
        return Choice(on_threads(count or core_count()), True)

    # Only now, since `distributed` takes half a second to import.
    from ridgemc.study.clusters import batch, connections, profiles, remote

    profile = profiles.named(cluster) if isinstance(cluster, str | PathLike) else None
    if isinstance(profile, profiles.Local):
        return Choice(connections.on_processes(count or profile.workers or core_count()), True)
    if isinstance(profile, profiles.Batch):
        system = batch.checked_system(profile.with_workers(count))
        return Choice(batch.on_batch_jobs(system), False)
    if count is not None:
        raise InputError("workers: a cluster that is already running keeps its own number")
    if profile is None:
        return Choice(remote.on_client(connections.usable_client(cluster)), False)
    security = connections.security_for(profile)
    return Choice(connections.on_scheduler(profile, security), False)
