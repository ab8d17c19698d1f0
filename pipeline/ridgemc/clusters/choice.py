"""Where a study runs: from the `cluster` argument to an engine."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ridgemc.clusters.threads import on_threads
from ridgemc.errors import InputError, located
from ridgemc.execution.engine import Engine

if TYPE_CHECKING:
    from distributed import Client

ClusterLike: TypeAlias = "str | PathLike[str] | Client"


class Choice(NamedTuple):
    # Takes the number of workers that suits this machine, for when the user has named none.
    start: Callable[[int], AbstractContextManager[Engine]]
    is_here: bool  # whether tasks will run in this machine's memory


def choose(cluster: ClusterLike, workers: int | None) -> Choice:
    """Check the arguments, and whatever files they name."""
    if workers is not None and (isinstance(workers, bool) or not workers >= 1 or workers % 1):
        raise InputError(f"workers must be a whole number, at least 1, not {workers!r}")
    count = None if workers is None else int(workers)
    if isinstance(cluster, str) and cluster.lower() == "threads":
        return Choice(lambda suited: on_threads(count or suited), True)

    # Only now, since `distributed` takes half a second to import.
    from ridgemc.clusters import batch, connections, jobs, profiles, remote

    profile = profiles.named(cluster) if isinstance(cluster, str | PathLike) else None
    if isinstance(profile, profiles.Local):
        count = count or profile.workers
        return Choice(lambda suited: connections.on_processes(count or suited), True)
    if isinstance(profile, profiles.BatchProfile):
        with located(cluster):
            system = jobs.BatchSystem(profile.with_workers(count))
        batch.check_this_machine(system)
        return Choice(lambda _: batch.on_batch_jobs(system), False)
    if count is not None:
        raise InputError("workers: a cluster that is already running keeps its own number")
    if profile is None:
        client = connections.usable_client(cluster)
        return Choice(lambda _: remote.on_client(client), False)
    security = connections.security_for(profile)
    return Choice(lambda _: connections.on_scheduler(profile, security), False)
