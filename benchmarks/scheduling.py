"""What a task costs the driver and the scheduler, and so how many cores one run can keep busy.

    python benchmarks/scheduling.py

Tasks sleep instead of computing, so that a small machine can play many cores. Costs are CPU time.
"""

import logging
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from distributed import Client, LocalCluster

import ridgemc
from ridgemc.clusters.remote import OnCluster
from ridgemc.clusters.tls import Security
from ridgemc.execution.schedule import LONGEST_TASK_SECONDS, TaskSize
from timing import print_header, print_row

ROWS = 8192  # inputs to a block
WORKERS = 4


def sleeping_study(tasks, task_seconds):
    """One trial, whose reference takes a whole task's time on each block of inputs."""
    seconds = task_seconds / ROWS

    def reference(x):
        time.sleep(seconds * len(x))
        return np.maximum(x[:, 0], 0) / 2

    base = ridgemc.BaseLaw(1, lambda u: (u, 0))
    measure = ridgemc.Density(base, lambda a, c: np.ones(len(a)), reference=reference)
    inputs = {"kind": "box", "count": tasks * ROWS}
    table = {"seed": 0, "trials": 1, "widths": [8], "activation": "relu"}
    return ridgemc.Workflow(measure=measure, inputs=inputs, **table)


def measure(cores, tasks, task_seconds):
    """The driver and the scheduler share this process and use TLS, as with a batch profile."""
    security, marks = Security.temporary(), []

    def mark(share):
        if len(marks) < (share > 0.2) + (share > 0.8):  # the steady middle of the run
            marks.append((share, time.perf_counter(), time.process_time(), time.thread_time()))

    with ExitStack() as stack:
        cluster = LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=cores // WORKERS,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            security=security,
            silence_logs=logging.CRITICAL,
        )
        client = stack.enter_context(Client(stack.enter_context(cluster), security=security))
        store = Path(stack.enter_context(tempfile.TemporaryDirectory()), "store")
        ridgemc.run(sleeping_study(32, 0.25), cluster=client)  # workers import and compile
        ridgemc.run(sleeping_study(tasks, task_seconds), store, cluster=client, progress=mark)
    share, wall, process, loop = np.subtract(marks[1], marks[0])
    done = share * tasks
    return loop / done, (process - loop) / done, done * task_seconds / (wall * cores)


def main():
    print(f"{psutil.cpu_count()} real cores, {WORKERS} workers")
    costs = ("run loop, ms", "scheduler and client, ms")
    print_header("cores played", "tasks", "seconds a task", *costs, "busy", "projected cores")
    for cores, tasks in [(16, 1200), (64, 1200), (256, 4200)]:
        task_seconds = TaskSize.of(1e9, cores, OnCluster.shortest_task).seconds
        loop, rest, busy = measure(cores, tasks, task_seconds)
        figures = f"{1e3 * loop:.1f}", f"{1e3 * rest:.1f}", f"{busy:.0%}"
        limit = round(LONGEST_TASK_SECONDS / (loop + rest))
        print_row(cores, tasks, f"{task_seconds:.2g}", *figures, limit)


if __name__ == "__main__":
    main()
