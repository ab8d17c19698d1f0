"""Cluster profiles: the TOML files that say where a study runs."""

from __future__ import annotations

import math
import re
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from dask.utils import parse_bytes
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ridgemc.common.spec import (
    PathText,
    Positive,
    Spec,
    Whole,
    by_kind,
    key_error,
    read_toml,
    validated,
)
from ridgemc.errors import InputError, suggestion

SYSTEMS = ("slurm", "pbs", "sge", "lsf", "oar", "moab", "htcondor")
_LINE = r"[^\x00-\x08\n-\x1f]+"
_ADDRESS = r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:]+\]):(?P<port>\d{1,5})"


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {expected}, not {text!r:.60}")
        return text

    return AfterValidator(check)


def _is_address(text: str) -> bool:
    found = re.fullmatch(_ADDRESS, text)
    return found is not None and 0 < int(found["port"]) < 2**16


def _seconds(text: Any) -> int:
    """Three fields always, since batch systems disagree about what "12:30" means."""
    found = re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", str(text))
    if not found:
        raise ValueError(f'must have the form "HH:MM:SS" or "DAYS-HH:MM:SS", not {text!r:.60}')
    days, hours, minutes, seconds = map(int, found.groups("0"))
    if (total := ((days * 24 + hours) * 60 + minutes) * 60 + seconds) < 60:
        raise ValueError("must be at least a minute")
    return total


def _bytes(text: Any) -> int:
    if not re.fullmatch(r"\d+(\.\d+)? ?[MGT](i?B)?", str(text), re.IGNORECASE):
        raise ValueError(f'must be a size such as "16GiB", not {text!r:.60}')
    if not (size := int(parse_bytes(text))):
        raise ValueError("must be more than nothing")
    return size


def _without_prefix(directive: str) -> str:
    """A second prefix would turn the line into a comment."""
    return re.sub(r"^\s*#(SBATCH|PBS|MSUB|BSUB|OAR|\$)\s+", "", directive)


Count = Annotated[Whole, Field(ge=1, le=10**5)]
Walltime = Annotated[int, BeforeValidator(_seconds)]
Memory = Annotated[int, BeforeValidator(_bytes)]
# These enter a job's header, where no quoting is possible.
Word = Annotated[str, _matching(r"\w[\w.,@:+/-]*", "a name without spaces or quotes")]
Line = Annotated[str, _matching(_LINE, "one line of text")]

_SIZE_KEYWORDS = {"resource_spec", "job_cpu", "job_mem", "ncpus", "mem"}


class Local(Spec):
    kind: str = "local"
    workers: Count | None = None


class Tls(Spec):
    ca: PathText
    cert: PathText
    key: PathText


class Scheduler(Spec):
    kind: str = "scheduler"
    address: str
    tls: Tls | None = None
    timeout: Positive = 10  # seconds to wait for it

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not _is_address(self.address):
            raise key_error("address", f"must be like tls://HOST:PORT, not {self.address!r:.60}")
        if self.tls and not self.address.startswith("tls://"):
            raise key_error("address", "must start with tls://, since there is a [tls] table")
        return self


class Keywords(Spec):
    """For dask-jobqueue's job classes, which misread values of other types in silence."""

    resource_spec: Line | None = None
    job_mem: Line | None = None
    memory_per_core_property_name: Line | None = None
    disk: Line | None = None
    config_name: Line | None = None
    job_directives_skip: list[Line] | None = None
    submit_command_extra: list[Line] | None = None
    cancel_command_extra: list[Line] | None = None
    use_stdin: bool | None = None
    job_cpu: Count | None = None
    ncpus: Count | None = None
    mem: Memory | None = None
    lsf_units: Annotated[str, _matching(r"(?i)[kmgtpez]b?", 'a unit such as "mb"')] | None = None
    shebang: Annotated[Line, _matching(r"#!.+", 'like "#!/bin/bash"')] | None = None

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class Request(Spec):
    """What one job asks of the batch system."""

    cores: Count
    memory: Memory
    walltime: Walltime
    queue: Word | None = None
    account: Word | None = None
    directives: list[Annotated[Line, AfterValidator(_without_prefix)]] = []  # noqa: RUF012  (pydantic copies it)
    jobqueue: Keywords = Field(default_factory=Keywords)


class Driver(Request):
    """The job that `submit` starts. Its queue, account and keywords default to the workers'."""

    cores: Count = 2
    memory: Memory = 4 * 2**30
    walltime: Walltime = 24 * 3600


class BatchProfile(Request):
    kind: str
    jobs: Count | None = None
    min_jobs: Count = 1
    max_jobs: Count | None = None
    threads: Count = 1  # of each worker process
    parallel_environment: Word = "smp"  # in which Grid Engine grants the slots of one node
    interface: Word | None = None
    python: Line | None = None
    setup: list[Line] = []  # noqa: RUF012
    logs: Line | None = None
    driver: Driver = Field(default_factory=Driver)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.jobs is None) == (self.max_jobs is None):
            raise key_error("jobs", "give either this, for a fixed size, or max_jobs, to adapt")
        if "min_jobs" in self.model_fields_set and self.min_jobs > (self.max_jobs or 0):
            raise key_error("min_jobs", "needs a max_jobs that is at least as large")
        if self.cores % self.threads:
            raise key_error("threads", f"must divide cores = {self.cores}")
        for request in (self, self.driver) if self.kind == "htcondor" else ():
            if request.queue or request.account:
                raise key_error("queue" if request.queue else "account", "HTCondor has none")
            if not all("=" in line for line in request.directives):
                raise key_error("directives", 'for HTCondor, each has the form "name = value"')
        if "parallel_environment" in self.model_fields_set and self.kind != "sge":
            raise key_error("parallel_environment", "only Grid Engine has one")
        if self.kind == "oar" and not self.jobqueue.memory_per_core_property_name:
            raise key_error(
                "memory",
                "OAR can ask for it only by a property of your site; set jobqueue."
                'memory_per_core_property_name to its name, or to "not_applicable"',
            )
        inherited = self.jobqueue.given.keys() - self.driver.jobqueue.given.keys()
        if self.driver.model_fields_set & {"cores", "memory"}:
            for key in sorted(inherited & _SIZE_KEYWORDS):
                cause = "is needed, or the workers' would override the driver's cores and memory"
                raise key_error(f"driver.jobqueue.{key}", cause)
        return self

    @property
    def driver_request(self) -> Request:
        shared = {
            key: getattr(self.driver, key) or getattr(self, key) for key in ("queue", "account")
        }
        keywords = self.jobqueue.model_copy(update=self.driver.jobqueue.given)
        return self.driver.model_copy(update=shared | {"jobqueue": keywords})

    def with_workers(self, workers: int | None) -> BatchProfile:
        if workers is None:
            return self
        jobs = math.ceil(workers * self.threads / self.cores)
        return self.model_copy(update={"jobs": jobs, "max_jobs": None})


Profile = Local | Scheduler | BatchProfile
_KINDS: dict[str, type[Spec]] = {
    "local": Local,
    "scheduler": Scheduler,
    **dict.fromkeys(SYSTEMS, BatchProfile),
}


class _File(Spec):
    """Lets `validated` explain the errors of a table whose model depends on its kind."""

    profile: Annotated[Any, BeforeValidator(lambda table: by_kind(_KINDS, table))]


def named(cluster: str | PathLike[str]) -> Profile:
    """The profile that a word, an address or a path stands for."""
    if isinstance(cluster, str):
        if cluster.lower() == "local":
            return Local()
        if _is_address(cluster):
            return Scheduler(address=cluster)
        if not (cluster.lower().endswith(".toml") or Path(cluster).is_file()):
            hint = suggestion(cluster, ["threads", "local"])
            raise InputError(
                f"cluster: {cluster!r} is not threads, local, an address such as tcp://HOST:PORT, "
                f"or a PROFILE.toml{f'; {hint}' if hint.endswith('?') else ''}"
            )
    return load(Path(cluster).expanduser())


def load(path: Path) -> Profile:
    """Paths in the file are relative to it, and absolute in what is returned."""
    table = read_toml(path)
    try:
        profile: Profile = validated(_File, {"profile": table}).profile
    except InputError as error:
        raise InputError(f"{path}: {re.sub(r'(^|(?<=; ))profile[.]', '', str(error))}") from None

    def beside(typed: str) -> str:
        return str(path.absolute().parent / Path(typed).expanduser())

    if isinstance(profile, BatchProfile):
        paths = {"logs": beside(profile.logs)} if profile.logs else {}
        if profile.python and "/" in profile.python:  # a bare name is looked up on the PATH
            paths["python"] = beside(profile.python)
        return profile.model_copy(update=paths)
    if isinstance(profile, Scheduler) and profile.tls:
        files = {key: beside(typed) for key, typed in profile.tls}
        for key, file in files.items():
            if not Path(file).is_file():
                raise InputError(f"{path}: tls.{key}: there is no file {file}")
        return profile.model_copy(update={"tls": Tls(**files)})
    return profile
