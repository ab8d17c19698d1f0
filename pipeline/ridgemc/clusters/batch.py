"""A cluster of batch jobs, with its scheduler in this process and TLS between them.

dask-jobqueue's own clusters judge demand by the scheduler's queue, which a bounded window keeps
short, and wait for ever if their jobs fail to start. So the jobs are counted here.
"""

from __future__ import annotations

import logging
import math
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from distributed import Client, Scheduler, SpecCluster

from ridgemc.clusters.connections import (
    LOOPBACK,
    SCHEDULER_OPTIONS,
    WORKER_ENVIRONMENT,
    announce_dashboard,
    leaving_no_trace,
)
from ridgemc.clusters.jobs import BatchJob, BatchSystem
from ridgemc.clusters.profiles import BatchProfile
from ridgemc.clusters.remote import OnCluster, on_client
from ridgemc.clusters.tls import Security
from ridgemc.errors import InputError, RunError, suggestion

_WORTHWHILE_SECONDS = 120  # of work for each core of a job that an adaptive cluster asks for
_LOST_SECONDS = 30  # without a worker, after which a job counts as killed
_SUBMITTING_SECONDS = 2  # at a stretch, so that results are still committed

_log = logging.getLogger(__name__)


def check_this_machine(system: BatchSystem) -> None:
    profile, interfaces = system.profile, psutil.net_if_addrs()
    system.require_commands()
    if profile.interface and profile.interface not in interfaces:
        hint = suggestion(profile.interface, interfaces)
        raise InputError(f"cluster: interface: this machine has no {profile.interface!r}; {hint}")


@contextmanager
def on_batch_jobs(system: BatchSystem) -> Iterator[OnCluster]:
    security = Security.temporary()
    options = {"protocol": "tls://", "security": security, "interface": system.profile.interface}
    system.make_logs()
    _log.info("the workers' logs are in %s", system.logs)
    with (
        leaving_no_trace(),
        _key_arguments(security, system.logs) as keys,
        SpecCluster(
            scheduler={"cls": Scheduler, "options": SCHEDULER_OPTIONS | options | {"port": 0}},
            security=security,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, security=security, set_as_default=False) as client,
        _WorkerJobs(system, client, [cluster.scheduler_address, *keys]) as jobs,
        on_client(client, jobs) as engine,
    ):
        announce_dashboard(client)
        yield engine


@contextmanager
def _key_arguments(security: Security, parent: Path) -> Iterator[list[str]]:
    """Workers read this run's keys from files that only their owner can open."""
    with tempfile.TemporaryDirectory(prefix="keys-", dir=parent) as folder:
        arguments = []
        for part in ("ca_file", "cert", "key"):
            handle, path = tempfile.mkstemp(prefix=f"{part}-", dir=folder)
            with os.fdopen(handle, "w") as file:
                file.write(security.get_tls_config_for_role("worker")[part])
            arguments += [f"--tls-{part.replace('_', '-')}", path]
        yield arguments


def wanted_jobs(profile: BatchProfile, seconds_left: float) -> int:
    if profile.max_jobs is None:
        return profile.jobs or 1
    worthwhile = math.ceil(seconds_left / (profile.cores * _WORTHWHILE_SECONDS))
    return min(profile.max_jobs, max(profile.min_jobs, worthwhile))


def worker_command(system: BatchSystem, name: str, connection: list[str]) -> list[str]:
    profile = system.profile
    processes = profile.cores // profile.threads
    margin = min(300, profile.walltime // 4)  # for the job's setup, and for handing data over
    options = {
        "name": name,
        "nworkers": processes,
        "nthreads": profile.threads,
        "memory-limit": profile.memory // processes,
        "lifetime": f"{profile.walltime - margin}s",
        "lifetime-stagger": f"{margin // 4}s",
        "death-timeout": 60,
        "dashboard-address": LOOPBACK,
        "preload": "ridgemc.clusters.tls",
        "preload-nanny": "ridgemc.clusters.tls",
    } | ({"interface": profile.interface} if profile.interface else {})
    return [
        *("env", *(f"{key}={value}" for key, value in WORKER_ENVIRONMENT.items())),
        *(system.python, "-m", "distributed.cli.dask_worker", *connection, "--no-dashboard"),
        *(f"--{option}={value}" for option, value in options.items()),
    ]


@dataclass
class _Member:
    job: BatchJob
    started: float | None = None  # when its log was first seen
    last_seen: float | None = None  # None until one of its workers has connected


class _WorkerJobs(ExitStack):
    """Keeps as many jobs queued or running as the remaining work is worth."""

    def __init__(self, system: BatchSystem, client: Client, connection: list[str]) -> None:
        super().__init__()
        self._system, self._client, self._connection = system, client, connection
        self._members: dict[str, _Member] = {}
        self._submitted = self._failures = self.threads = 0
        self._evidence = ""
        self.callback(self._cancel_all)

    def poll(self, seconds_left: float) -> None:
        wanted = wanted_jobs(self._system.profile, seconds_left)
        self.threads = wanted * self._system.profile.cores
        self._drop_ended_jobs()
        if self._failures > max(2, wanted):
            raise RunError(f"batch jobs keep ending before their workers connect; {self._evidence}")
        # Running jobs stay, since they finish the study sooner. Queued ones would come too late.
        queued = [name for name, member in self._members.items() if member.last_seen is None]
        while queued and len(self._members) > wanted:
            self._drop(queued.pop())
        until = time.monotonic() + _SUBMITTING_SECONDS
        while len(self._members) < wanted and time.monotonic() < until:
            self._add()

    @property
    def awaited(self) -> str:
        queued = [each.job.id for each in self._members.values() if each.started is None]
        running = [each.job.id for each in self._members.values() if each.started is not None]
        groups = {"queued jobs": queued, "running jobs": running}
        return "; ".join(f"{state}: {_some(ids)}" for state, ids in groups.items() if ids)

    def _drop_ended_jobs(self) -> None:
        workers, now = self._client.scheduler_info(n_workers=-1)["workers"], time.monotonic()
        present = {str(worker["name"]).partition("-")[0] for worker in workers.values()}
        for name, member in list(self._members.items()):
            if member.started is None and member.job.has_started:
                member.started = now
            if name in present:
                if member.last_seen is None:
                    self._failures = 0
                member.last_seen = now
            elif member.last_seen is not None:
                if member.job.has_ended or now > member.last_seen + _LOST_SECONDS:
                    self._drop(name)
            elif member.started is not None and (
                member.job.has_ended or now > member.started + self._system.profile.walltime
            ):
                self._failures += 1
                self._evidence = f"{member.job.log} ends: {_last_line(member.job.log)}"
                self._drop(name)

    def _add(self) -> None:
        self._submitted += 1
        name = f"worker{self._submitted}"
        command = worker_command(self._system, name, self._connection)
        job = BatchJob(self._system, self._system.profile, name, command)
        self._members[name] = _Member(job)  # first, so that an interrupt still cancels it
        job.submit()

    def _drop(self, name: str) -> None:
        self._members[name].job.cancel()
        del self._members[name]

    def _cancel_all(self) -> None:
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(self._drop, list(self._members)))


def _some(ids: list[str]) -> str:
    return ", ".join(ids[:5]) + (f" and {len(ids) - 5} more" if len(ids) > 5 else "")


def _last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2][:300] or "with nothing"
