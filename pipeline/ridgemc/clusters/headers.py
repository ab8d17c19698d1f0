"""What a job asks of each batch system, in the keywords of dask-jobqueue, which writes headers."""

import inspect
import math
from importlib import import_module
from typing import Any

from ridgemc.clusters.profiles import BatchProfile, Request
from ridgemc.errors import InputError, require_extra

_CLASS_NAMES = {"moab": "Moab", "htcondor": "HTCondor"}  # the others are in capitals


def jobqueue_job(profile: BatchProfile, request: Request, name: str) -> Any:
    """A `dask_jobqueue.core.Job`. The request's own keywords come before ours."""
    require_extra("batch", "dask_jobqueue", "cryptography")
    class_name = f"{_CLASS_NAMES.get(profile.kind, profile.kind.upper())}Job"
    job_class = getattr(import_module(f"dask_jobqueue.{profile.kind}"), class_name)
    known = {*inspect.signature(job_class).parameters, "job_directives_skip", "shebang"}
    for key in sorted(request.jobqueue.given.keys() - known):
        raise InputError(f"jobqueue.{key}: not a keyword for this kind of batch system")
    keywords = _keywords(profile, request) | request.jobqueue.given
    try:
        return job_class(name=name, job_name=f"ridgemc-{name}", processes=1, **keywords)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"jobqueue: dask-jobqueue cannot use these values: {error!r}") from error


def _keywords(profile: BatchProfile, request: Request) -> dict[str, Any]:
    size = {"cores": request.cores, "memory": request.memory}
    if profile.kind == "htcondor":
        own = {"disk": "1GB", "shebang": "#!/usr/bin/env bash"}
        return size | own | {"job_extra_directives": _htcondor_directives(request)}
    keywords = size | {
        "walltime": _clock(request.walltime),
        "queue": request.queue,
        "project" if profile.kind in ("sge", "lsf", "oar") else "account": request.account,
        "job_extra_directives": request.directives,
    }
    mebibytes = math.ceil(request.memory / 2**20)
    match profile.kind:
        case "lsf":  # which has no field for seconds
            keywords["walltime"] = _clock(request.walltime + 59).rpartition(":")[0]
        case "moab":  # which would get the syntax of PBS Professional
            keywords["resource_spec"] = f"nodes=1:ppn={request.cores},mem={mebibytes}mb"
        case "sge":  # which counts memory by the slot
            keywords["resource_spec"] = f"mem_free={math.ceil(mebibytes / request.cores)}M"
            keywords["job_extra_directives"] = _sge_directives(profile, request)
    return keywords


def _sge_directives(profile: BatchProfile, request: Request) -> list[str]:
    """A queue may ignore the script's first line, and grants one slot unless asked for more."""
    ours = {"-S": "/bin/bash"}
    if request.cores > 1:
        ours["-pe"] = f"{profile.parallel_environment} {request.cores}"
    given = " ".join(request.directives + (request.jobqueue.job_directives_skip or [])).split()
    missing = [f"{option} {value}" for option, value in ours.items() if option not in given]
    return missing + request.directives


def _htcondor_directives(request: Request) -> dict[str, str]:
    pairs = (line.partition("=") for line in request.directives)
    overdue = f"JobStatus == 2 && time() - EnteredCurrentStatus > {request.walltime}"
    return {"periodic_remove": overdue} | {name.strip(): value.strip() for name, _, value in pairs}


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
