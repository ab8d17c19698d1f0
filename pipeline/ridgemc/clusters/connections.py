"""Engines on local processes, on a running scheduler, and on the caller's own client."""

from __future__ import annotations

import logging
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from multiprocessing import resource_tracker

import dask.config
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

from ridgemc.clusters.profiles import Scheduler
from ridgemc.clusters.remote import OnCluster, on_client
from ridgemc.clusters.tls import Security
from ridgemc.errors import InputError, RunError

LOOPBACK = "127.0.0.1:0"  # Dask's HTTP servers have no authentication, and default to everywhere
# Dask's own trimming threshold makes glibc map each temporary array anew, page by page.
WORKER_ENVIRONMENT = {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
# Workers also die of wall times and pre-emption, which are no fault of the task that they ran.
SCHEDULER_OPTIONS = {"allowed_failures": 10, "dashboard_address": LOOPBACK}
_STARTING_SECONDS = 300  # for a worker process, whose imports may come from a slow shared disk

_log = logging.getLogger(__name__)


@contextmanager
def on_processes(workers: int) -> Iterator[OnCluster]:
    with leaving_no_trace(), _worker_environment(), ExitStack() as stack:
        try:
            with _interrupts_held():
                cluster = LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    scheduler_kwargs=SCHEDULER_OPTIONS,
                    dashboard_address=LOOPBACK,
                    death_timeout=_STARTING_SECONDS,
                    silence_logs=logging.CRITICAL,
                )
                stack.enter_context(cluster)
        except (RuntimeError, TimeoutError) as error:
            raise RunError(
                f"the worker processes did not start ({error}); a script must call ridgemc.run "
                'under `if __name__ == "__main__":`'
            ) from error
        with Client(cluster, set_as_default=False) as client, on_client(client) as engine:
            announce_dashboard(client)
            yield engine


def announce_dashboard(client: Client) -> None:
    """Of a scheduler in this process. Dask's own link names an address that it is not served on."""
    if find_spec("bokeh"):
        port = client.scheduler_info()["services"]["dashboard"]
        _log.info(
            "the dashboard is at http://127.0.0.1:%d/status on %s", port, socket.gethostname()
        )


@contextmanager
def leaving_no_trace() -> Iterator[None]:
    """Around a scheduler in this process.

    It appends to a list in Dask's configuration, so it gets a copy. And a cluster lifts its own
    silence before its last connections have closed, which may log a traceback.
    """
    routes = "distributed.scheduler.http.routes"
    with (
        dask.config.set({routes: list(dask.config.get(routes))}),
        silence_logging_cmgr(logging.CRITICAL),
    ):
        yield


@contextmanager
def _worker_environment() -> Iterator[None]:
    """Workers inherit this process's environment, which Dask adds to and never restores."""
    theirs = [*dask.config.get("distributed.nanny.pre-spawn-environ"), "PYTHONHASHSEED"]
    theirs += ["DASK_PARENT", "__DASK_PARENT_PID"]  # before and after Dask renamed it
    absent = {*theirs, *WORKER_ENVIRONMENT} - os.environ.keys()
    os.environ.update({name: WORKER_ENVIRONMENT[name] for name in absent & {*WORKER_ENVIRONMENT}})
    try:
        yield
    finally:
        for name in absent:
            os.environ.pop(name, None)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C goes to the workers too, but those started here inherit a mask that hides it."""
    if sys.platform == "win32":  # which has no masks
        yield
        return
    resource_tracker.ensure_running()  # since starting it lifts the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def security_for(profile: Scheduler) -> Security:
    """The profile's keys, or else those in Dask's configuration."""
    if tls := profile.tls:
        security = Security(tls_ca_file=tls.ca, tls_client_cert=tls.cert, tls_client_key=tls.key)
    else:
        security = Security()
    try:
        context = security.get_connection_args("client")["ssl_context"]
    except OSError as error:
        raise InputError(f"{profile.address}: the TLS files cannot be used: {error}") from error
    if profile.address.startswith("tls://") and context is None:
        raise InputError(
            f"{profile.address}: this needs keys; name them in a profile's [tls] table"
        )
    return security


@contextmanager
def on_scheduler(profile: Scheduler, security: Security) -> Iterator[OnCluster]:
    try:
        client = Client(
            profile.address, timeout=profile.timeout, security=security, set_as_default=False
        )
    except (OSError, RuntimeError) as error:
        cause = error.__cause__ or error
        raise RunError(f"cannot reach the scheduler at {profile.address}: {cause}") from error
    with client, on_client(client) as engine:
        yield engine


def usable_client(cluster: object) -> Client:
    if not isinstance(cluster, Client):
        raise InputError(
            f"cluster must be a name, an address, a path or a Client, not {cluster!r:.60}"
        )
    if cluster.asynchronous or cluster.status != "running":
        raise InputError("cluster: the client must be open, and not asynchronous")
    return cluster
