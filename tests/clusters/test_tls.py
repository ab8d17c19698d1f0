"""One dead peer must not break other connections. This shows only under OpenSSL 3.6 or later."""

import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import cloudpickle
import distributed
import pytest

from live_runs import started
from ridgemc.clusters import batch, jobs, profiles, tls


def error_beside_a_dead_peer(security):
    """What reading a healthy, idle connection raises after a write to another has failed."""
    server = security.get_listen_args("worker")["ssl_context"]
    client = security.get_connection_args("worker")["ssl_context"]
    with ExitStack() as stack, ThreadPoolExecutor(1) as other:

        def connected():
            near, far = socket.socketpair()
            peer = other.submit(server.wrap_socket, far, server_side=True)
            return stack.enter_context(client.wrap_socket(near)), stack.enter_context(peer.result())

        (healthy, friend), (broken, peer) = connected(), connected()
        friend.send(b"!")
        healthy.recv(1)  # along with the end of the handshake, which would clear the errors
        peer.close()
        healthy.setblocking(False)
        with pytest.raises(OSError):  # noqa: PT011
            broken.send(b"anyone there?")
        with pytest.raises(OSError) as raised:  # noqa: PT011
            healthy.recv(1)
    return raised.type


@pytest.fixture(autouse=True)
def _where_python_has_the_fault():
    with ThreadPoolExecutor(1) as thread:  # whose queue of errors ends with it
        found = thread.submit(error_beside_a_dead_peer, distributed.Security.temporary()).result()
    if found is ssl.SSLWantReadError:
        pytest.skip(
            f"needs a Python that leaves errors behind, unlike this on {ssl.OPENSSL_VERSION}"
        )


def test_the_driver_is_spared():
    assert error_beside_a_dead_peer(tls.Security.temporary()) is ssl.SSLWantReadError
    assert ssl.SSLContext.sslsocket_class is ssl.SSLSocket


def test_a_batch_job_is_spared_in_its_worker_and_its_nanny(tmp_path):
    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import it
    table = {"kind": "slurm", "jobs": 1, "cores": 1, "memory": "2GiB", "walltime": "1:00:00"}
    system = jobs.BatchSystem(profiles.BatchProfile.model_validate(table | {"interface": "lo"}))
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=0, processes=False, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        started(*batch.worker_command(system, "w", [cluster.scheduler_address]), cwd=tmp_path),
    ):
        client.wait_for_workers(1, timeout=90)
        for nanny in (False, True):
            found = client.run(
                error_beside_a_dead_peer, distributed.Security.temporary(), nanny=nanny
            )
            assert list(found.values()) == [ssl.SSLWantReadError]
