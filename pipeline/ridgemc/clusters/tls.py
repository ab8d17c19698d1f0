"""TLS on which one dead peer does not break the other connections.

OpenSSL keeps a queue of errors for each thread, which must be empty before every read and write.
Python leaves "Broken pipe" in it (python/cpython#148594), so that under OpenSSL 3.6 the next
healthy connection fails with it too.

A scheduler or a worker loads this module with `--preload ridgemc.clusters.tls`.
"""

import ssl
from contextlib import suppress
from typing import Any

import distributed

_UNUSED = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class _Socket(ssl.SSLSocket):
    def read(self, *arguments: Any, **keywords: Any) -> bytes:
        _clear_errors()
        return super().read(*arguments, **keywords)

    def send(self, *arguments: Any, **keywords: Any) -> int:
        _clear_errors()
        return super().send(*arguments, **keywords)


class Security(distributed.Security):
    """For the driver, whose process may have other TLS connections that are not ours to change."""

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(distributed.Security.get_connection_args(self, role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(distributed.Security.get_listen_args(self, role))


def dask_setup(server: object) -> None:
    """Dask calls this in a process that preloads the module."""
    ssl.SSLContext.sslsocket_class = _Socket


def _with_our_sockets(arguments: dict[str, Any]) -> dict[str, Any]:
    if context := arguments["ssl_context"]:
        context.sslsocket_class = _Socket
    return arguments


def _clear_errors() -> None:
    """Python has no call for this, but does it whenever it refuses a list of ciphers."""
    with suppress(ssl.SSLError):
        _UNUSED.set_ciphers("")
