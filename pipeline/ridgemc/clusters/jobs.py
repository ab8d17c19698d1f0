"""Job scripts for a batch system, which dask-jobqueue submits and cancels."""

from __future__ import annotations

import asyncio
import shlex
import shutil
import sys
import time
import uuid
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ridgemc.clusters.headers import jobqueue_job
from ridgemc.clusters.profiles import BatchProfile, Request
from ridgemc.clusters.waiting import result_of
from ridgemc.errors import InputError, RunError

_ANSWER_SECONDS = 300  # for a command of the batch system


class BatchSystem:
    """A profile's batch system, and a folder of logs that is new for each run."""

    def __init__(self, profile: BatchProfile) -> None:
        self.profile = profile
        self.python = profile.python or sys.executable
        run = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        self.logs = Path(profile.logs or "ridgemc-logs", run).absolute()
        sample = jobqueue_job(profile, profile, "worker")
        self.submit_program, self.cancel_program = (
            command.split()[0] for command in (sample.submit_command, sample.cancel_command)
        )

    def require_commands(self) -> None:
        for program in (self.submit_program, self.cancel_program):
            if not shutil.which(program):
                raise InputError(f"cluster: {self.profile.kind} needs {program}, not on the PATH")

    def make_logs(self) -> None:
        try:
            self.logs.mkdir(parents=True)
        except OSError as error:
            raise InputError(f"{self.logs}: cannot be made: {error.strerror}") from error


class BatchJob:
    """One command, whose output goes to NAME.log. Its script is kept as NAME.sh."""

    def __init__(
        self, system: BatchSystem, request: Request, name: str, command: Sequence[str]
    ) -> None:
        self._system, self._job = system, jobqueue_job(system.profile, request, name)
        self.log, self._file = system.logs / f"{name}.log", system.logs / f"{name}.sh"
        self._ending, self._refusal = (system.logs / f".{name}.{end}" for end in ("ended", "err"))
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
        # dask-jobqueue can neither quote the words of its own command nor run another.
        if system.profile.kind == "htcondor":  # which takes a description that names the script
            header = self._job.job_header_dict | {"Executable": self._file.name}
            settings = [f"{key} = {value}" for key, value in header.items()]
            submitted = _text(*settings, "Queue")
            self.script = _text(self._job.shebang, *(f"# {each}" for each in settings), *lines)
        else:
            submitted = self.script = _text(self._job.shebang, "", self._job.job_header, "", *lines)
        self._job.job_script = lambda: submitted
        # From the logs, so that the system's own messages land there. Its reasons for a refusal go
        # to a file, because dask-jobqueue discards those of LSF.
        limited = f"timeout {_ANSWER_SECONDS}"
        wrapper = f'cd "$0" && exec {limited} "$@" 2> {self._refusal.name}'
        there = shlex.join(["sh", "-c", wrapper, str(system.logs)])
        self._job.submit_command = f"{there} {self._job.submit_command}"
        self._job.cancel_command = f"{limited} {self._job.cancel_command}"

    @property
    def id(self) -> str:
        return str(self._job.job_id)

    @property
    def has_started(self) -> bool:
        return self.log.exists()

    @property
    def has_ended(self) -> bool:
        """As far as the job could tell: one that is killed outright leaves no sign."""
        return self._ending.exists()

    def submit(self) -> None:
        program, started = self._system.submit_program, time.monotonic()
        self._file.write_text(self.script, "utf-8", "surrogateescape")
        self._file.chmod(0o700)
        try:
            _complete(self._job.start(), program)
        except (RuntimeError, ValueError) as error:
            if time.monotonic() - started >= _ANSWER_SECONDS:
                raise RunError(f"{program} gave no answer in {_ANSWER_SECONDS} s") from error
            answer = self._refusal.read_text(errors="replace") or str(error).split("stdout:")[-1]
            reason = " ".join(answer.replace("stderr:", "").split()) or "it gave no reason"
            raise RunError(f"the batch system refused a job: {reason}") from error

    def cancel(self) -> None:
        _complete(self._job.close(), self._system.cancel_program)


def _text(*lines: str) -> str:
    return "".join(f"{line}\n" for line in lines)


def _complete(coroutine: Coroutine[Any, Any, None], program: str) -> None:
    """In a thread, since a notebook has an event loop already, and so that Ctrl-C loses no id."""
    with ThreadPoolExecutor(1) as thread:
        result_of(thread.submit(asyncio.run, coroutine), f"{program} to answer")
