"""Keep a worker whose ridgemc is missing or different from computing anything."""

from __future__ import annotations

import hashlib
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy

import ridgemc

_DRIVER_ONLY = ("analysis", "cli")


@cache
def identity() -> str:
    """What must be the same on all machines, for the same seed to give the same numbers."""
    package, digest = Path(ridgemc.__file__).parent, hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        if path.relative_to(package).parts[0] not in _DRIVER_ONLY:
            digest.update(path.read_text(encoding="utf-8").encode())  # whatever its line endings
    return (
        f"ridgemc {ridgemc.__version__} (source {digest.hexdigest()[:8]}), NumPy {np.__version__}, "
        f"SciPy {scipy.__version__}, Python {sys.version_info.major}.{sys.version_info.minor}"
    )


def version_checked() -> Callable[..., Any]:
    """A function that runs a pickled task on its dependencies, if the worker is like this process.

    It is pickled by value, so it runs where ridgemc is absent, and schedulers need no ridgemc. A
    worker that was sent a task which it cannot unpickle would shut down, and never say why.
    """
    expected = identity()

    def run(pickled: bytes | None = None, *values: Any) -> Any:
        try:
            from ridgemc.clusters.version_check import identity

            found = identity()
        except ImportError as error:
            found = f"no usable ridgemc ({error})"
        if found != expected:
            import socket

            raise RuntimeError(
                f"a worker on {socket.gethostname()} has {found}, but this run has {expected}; "
                "install the same on every worker"
            )
        if pickled is None:
            return None
        from ridgemc.clusters.pickled import Pickled, opened

        task, given = pickle.loads(pickled), map(opened, values)
        return Pickled.of(task(dict(zip(sorted(task.dependencies), given, strict=True))))

    return run
