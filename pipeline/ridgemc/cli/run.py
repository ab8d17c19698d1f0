"""`ridgemc run` and `ridgemc plan`."""

import gc
import os
import signal
import sys
from typing import Any, NoReturn, cast

from ridgemc.cli.options import Cluster, StoreOption, Workers, WorkflowFile, store_for
from ridgemc.cli.progress import duration, reporter
from ridgemc.errors import RunError


def run(
    workflow: WorkflowFile,
    store: StoreOption = None,
    cluster: Cluster = "threads",
    workers: Workers = None,
) -> None:
    """Run a study, or whatever its store still lacks of it.

    \b
    Examples:
      ridgemc run relu.toml
      ridgemc run relu.toml --store results/relu.zarr --cluster local --workers 8
    """
    location = store_for(workflow, store)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        gc.disable()  # the imports leave many objects, and no garbage
        from ridgemc.clusters.choice import choose
        from ridgemc.study.run import completed
        from ridgemc.workflow.workflow import Workflow

        gc.freeze()
        gc.enable()
        with reporter() as progress:
            _, results = completed(
                Workflow.load(workflow), location, choose(cluster, workers), progress
            )
    except KeyboardInterrupt:
        _leave("stopped; what had finished is kept, and the same command resumes")
    except RunError as error:
        _leave(f"error: {error}")

    from ridgemc.cli.tables import print_summary

    print_summary(cast("Any", results.labelled()))
    print(f"Results are in {location}")


def _leave(message: str) -> NoReturn:
    """At once: an orderly exit would wait for the threads to finish their tasks."""
    sys.stdout.flush()
    print(message, file=sys.stderr, flush=True)
    os._exit(1)


def plan(workflow: WorkflowFile, workers: Workers = None) -> None:
    """Check a workflow and its files, and estimate its tasks, memory and time.

    \b
    Example:
      ridgemc plan relu.toml --workers 64
    """
    from ridgemc.study.plan import plan as plan_study

    found = plan_study(workflow, workers=workers)
    about = "at least" if found.open_ended else "about"
    print(f"cases            {found.cases:,}")
    print(f"trials           {found.trials:,}")
    print(
        f"widths           {len(found.widths):,}, from {found.widths[0]:,} to {found.widths[-1]:,}"
    )
    print(f"tasks            {about} {found.tasks:,}")
    print(f"memory per task  about {found.bytes_per_task / 2**20:,.0f} MiB")
    print(f"time             {about} {duration(found.seconds)} on {found.workers} cores like these")
    if found.stored_bytes:
        print(f"weights to store at most {found.stored_bytes / 2**10:,.0f} KiB")
    for name in found.open_ended:
        print(f"Not counted: the further work that `{name}` finds it needs as it runs")
