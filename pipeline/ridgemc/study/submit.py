"""A run as a batch job of its own, which starts its workers as further jobs."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ridgemc.clusters import profiles
from ridgemc.clusters.jobs import BatchJob, BatchSystem
from ridgemc.errors import InputError, located
from ridgemc.store.writer import Writer
from ridgemc.study.preparation import Study
from ridgemc.workflow.workflow import Workflow


class Submission(NamedTuple):
    system: BatchSystem
    job: BatchJob

    def send(self) -> str:
        """Returns the job's id."""
        self.system.require_commands()
        self.system.make_logs()
        self.job.submit()
        return self.job.id


def prepare(workflow: Path, store: str, cluster: str, workers: int | None) -> Submission:
    """Refuses now whatever the job would refuse after its wait in the queue. Writes nothing."""
    profile = profiles.named(cluster)
    if not isinstance(profile, profiles.BatchProfile):
        kinds = ", ".join(profiles.SYSTEMS)
        raise InputError(f"{cluster}: submit needs a profile whose kind is one of {kinds}")
    with located(cluster):
        system = BatchSystem(profile)
    checked = Workflow.load(workflow)
    with Writer(store) as writer:
        Study(checked, writer.storage, writer.earlier)
    # The job starts in this folder, so relative paths keep their meaning.
    options = [f"--store={store}", f"--cluster={cluster}"]
    options += [f"--workers={workers}"] if workers else []
    command = [system.python, "-m", "ridgemc", "run", *options, "--", str(workflow)]
    with located(f"{cluster}: driver"):
        return Submission(system, BatchJob(system, profile.driver_request, "driver", command))
