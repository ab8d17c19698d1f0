"""Job scripts for a batch system. dask-jobqueue writes their headers, and submits them."""

from __future__ import annotations

import asyncio
import shlex
import shutil
import sys
import time
import uuid
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from ridgemc.errors import InputError, RunError, require_extra
from ridgemc.study.clusters.profiles import Batch, Request

_NAMES = {"moab": "Moab", "htcondor": "HTCondor"}  # the others are in capitals


class System:
    """A profile's batch system, and a folder of logs that is new for each run."""

    def __init__(self, profile: Batch) -> None:
        require_extra("batch", "dask_jobqueue", "cryptography")
        name = _NAMES.get(profile.kind, profile.kind.upper())
        self.job_class = getattr(import_module(f"dask_jobqueue.{profile.kind}"), f"{name}Job")
        self.profile = profile
        self.python = profile.python or sys.executable
        run = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        self.logs = Path(profile.logs or "ridgemc-logs", run).absolute()

    def require_commands(self) -> None:
        for command in (self.job_class.submit_command, self.job_class.cancel_command):
            if not shutil.which(command):
                raise InputError(f"cluster: {self.profile.kind} needs {command}, not on the PATH")

    def make_logs(self) -> None:
        try:
            self.logs.mkdir(parents=True)
        except OSError as error:
            raise InputError(f"{self.logs}: cannot be made: {error.strerror}") from error


class Job:
    """One command, whose output goes to NAME.log."""

    def __init__(self, system: System, request: Request, name: str, command: Sequence[str]) -> None:
        kind = system.profile.kind
        self.log, self._ending = system.logs / f"{name}.log", system.logs / f".{name}.ended"
        lines = [
            f"exec >> {shlex.quote(str(self.log))} 2>&1",
            f"ending={shlex.quote(str(self._ending))}",
            "trap 'touch \"$ending\"' EXIT",
            f"cd {shlex.quote(str(Path.cwd()))} || exit",
            *system.profile.setup,
            shlex.join(command),
        ]
        if any("\n" in line or "\r" in line for line in lines):
            raise InputError("a job script cannot hold a path with a line break")
        self._job = system.job_class(
            name=name, job_name=f"ridgemc-{name}", processes=1, **_options(kind, request)
        )
        # dask-jobqueue can neither quote the words of its own command nor run another.
        self._job._command_template = ("; " if kind == "htcondor" else "\n").join(lines)
        # Submitted from the logs, so that the system's own messages land there.
        there = shlex.join(["sh", "-c", 'cd "$0" && exec "$@"', str(system.logs)])
        self._job.submit_command = f"{there} {self._job.submit_command}"

    @property
    def script(self) -> str:
        return str(self._job.job_script())

    @property
    def has_ended(self) -> bool:
        """As far as the job could tell: one that is killed outright leaves no sign."""
        return self._ending.exists()

    def submit(self) -> str:
        """Returns the job's id."""
        try:
            _complete(self._job.start())
        except (RuntimeError, ValueError) as error:
            answer = str(error).rpartition("stderr:")[2].strip()
            raise RunError(f"the batch system refused a job: {answer}") from error
        return str(self._job.job_id)

    def cancel(self) -> None:
        _complete(self._job.close())


def _options(kind: str, request: Request) -> dict[str, Any]:
    size: dict[str, Any] = {"cores": request.cores, "memory": request.memory}
    if kind == "htcondor":
        pairs = (line.partition("=") for line in request.directives)
        directives = {name.strip(): value.strip() for name, _, value in pairs}
        return size | {"disk": "1GB", "job_extra_directives": directives}
    if kind == "oar":  # which has no standard way to ask for memory
        size["memory_per_core_property_name"] = "not_applicable"
    # Rounded up to minutes for LSF, which has no field for seconds.
    minutes, seconds = divmod(request.walltime + 59 * (kind == "lsf"), 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}"
    return size | {
        "walltime": clock if kind == "lsf" else f"{clock}:{seconds:02}",
        "queue": request.queue,
        "project" if kind in ("sge", "lsf", "oar") else "account": request.account,
        "job_extra_directives": request.directives,
    }


def _complete(coroutine: Coroutine[Any, Any, None]) -> None:
    """In a thread, since a notebook has an event loop already, and so that Ctrl-C loses no id."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, coroutine).result()
