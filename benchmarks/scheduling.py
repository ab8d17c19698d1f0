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
from distributed import Client, LocalCluster, Security

import ridgemc
from ridgemc.study.schedule import Pace

ROWS = 8192  # inputs to a block
TASK_SECONDS = Pace.of(total_seconds=1e9, threads=1, shortest_task=0).task_seconds
WORKERS = 4


def sleeping_study(tasks):
    """One trial, whose reference takes a whole task's time on each block of inputs."""
    seconds = TASK_SECONDS / ROWS

    def reference(x):
        time.sleep(seconds * len(x))
        return x[:, 0]

    base = ridgemc.BaseLaw(1, lambda u: (u, 0))
    measure = ridgemc.Density(base, lambda a, c: np.ones(len(a)), reference=reference)
    inputs = {"kind": "box", "count": tasks * ROWS}
    table = {"seed": 0, "trials": 1, "widths": [8], "activation": "relu"}
    return ridgemc.Workflow(measure=measure, inputs=inputs, **table)


def measure(cores, tasks):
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
        ridgemc.run(sleeping_study(2 * cores), cluster=client)  # workers import and compile
        ridgemc.run(sleeping_study(tasks), store, cluster=client, progress=mark)
    share, wall, process, loop = np.subtract(marks[1], marks[0])
    done = share * tasks
    return loop / done, (process - loop) / done, done * TASK_SECONDS / (wall * cores)


def main():
    print(f"{psutil.cpu_count()} real cores; tasks of {TASK_SECONDS} s on {WORKERS} workers")
    print("cores played   tasks   run loop   scheduler and client   cores busy   projected limit")
    for cores, tasks in [(16, 600), (16, 2400), (32, 2400), (64, 2400)]:
        loop, rest, busy = measure(cores, tasks)
        costs = f"{1e3 * loop:7.2f} ms {1e3 * rest:19.2f} ms"
        print(
            f"{cores:12} {tasks:7} {costs} {busy:12.0%} {TASK_SECONDS / (loop + rest):11.0f} cores"
        )


if __name__ == "__main__":
    main()
