"""`ridgemc submit`."""

import shlex
from typing import Annotated

import typer

from ridgemc.cli.options import StoreOption, Workers, WorkflowFile, store_for


def submit(
    workflow: WorkflowFile,
    cluster: Annotated[
        str, typer.Option(help="A PROFILE.toml that names a batch system.", show_default=False)
    ],
    store: StoreOption = None,
    workers: Workers = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the job's script, and submit nothing.")
    ] = False,
) -> None:
    """Run a study as a batch job, so that you can log out. Submit it again to resume it.

    \b
    Example:
      ridgemc submit relu.toml --cluster slurm.toml
    """
    from ridgemc.study.submit import prepare

    location = store_for(workflow, store)
    submission = prepare(workflow, location, cluster, workers)
    if dry_run:
        print(submission.job.script, end="")
        return
    print(f"Submitted job {submission.send()}")
    print(f"Its log will be {submission.job.log}")
    print(f"Follow it with: ridgemc status {shlex.quote(location)}")
