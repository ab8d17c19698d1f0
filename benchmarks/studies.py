"""Whole studies, beside NumPy scripts and at scale: `python benchmarks/studies.py [PART ...]`."""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from distributed import Client, LocalCluster

import ridgemc
import scripts
from timing import best_seconds, new_store, print_header, print_row

SCRATCH = tempfile.TemporaryDirectory()
RIDGEMC = Path(sys.executable).with_name("ridgemc")


def one_trial(count, width):
    path = Path(SCRATCH.name) / f"{count}-{width}.toml"
    path.write_text(f"""
        trials = 1
        widths = {{ min = 4, max = {width} }}
        activation = "relu"
        measure = {{ kind = "gaussian", dim = 10, variance_decay = 2 }}
        inputs = {{ kind = "box", count = {count}, decay = 1 }}
    """)
    return path


def command(*arguments):
    subprocess.run(
        list(map(str, arguments)), check=True, stdout=subprocess.DEVNULL, cwd=Path(__file__).parent
    )


def run_command(workflow):
    command(RIDGEMC, "run", workflow, "--store", new_store(SCRATCH.name))


def run_stored(workflow):
    return ridgemc.run(workflow, new_store(SCRATCH.name))


def workflows(names=None):
    """Each ready workflow that starts from a measure, in process, beside its script."""
    print_header("workflow", "script, s", "ridgemc, s", "ratio", "with a store")
    for path in sorted(scripts.WORKFLOWS.glob("*.toml")):
        if (names and path.stem not in names) or not hasattr(scripts, path.stem):
            continue
        script = getattr(scripts, path.stem)
        table = ridgemc.Workflow.load(path).resolved() | scripts.CHANGES.get(path.stem, {})
        workflow = ridgemc.Workflow(path.parent, **table)
        theirs = np.mean(list(script()), axis=1)
        ours = ridgemc.run(workflow).sup_error.mean("trial")
        # Other draws and other inputs, so the two agree only in the mean.
        mismatch = np.log(ours.values.reshape(theirs.shape) / theirs).mean(axis=1)
        assert abs(mismatch).max() < np.log(1.6), (path.stem, mismatch)
        contenders = {
            "script": lambda script=script: list(script()),
            "ridgemc": partial(ridgemc.run, workflow),
            "stored": partial(run_stored, workflow),
        }
        peer, plain, stored = best_seconds(contenders, rounds=3).values()
        print_row(
            path.stem,
            f"{peer:.2f}",
            f"{plain:.3f}",
            f"{peer / plain:.1f}×",
            f"{peer / stored:.1f}×",
        )


def commands():
    """Whole processes, from start to exit."""
    seconds = best_seconds(
        {
            "script": partial(
                command, sys.executable, "-c", "import scripts; list(scripts.relu())"
            ),
            "ridgemc run relu.toml": partial(run_command, scripts.WORKFLOWS / "relu.toml"),
            "a tiny study": partial(run_command, one_trial(10, 16)),
            "ridgemc --help": partial(command, RIDGEMC, "--help"),
        },
        rounds=3,
    )
    print_header("command", "seconds")
    for name, value in seconds.items():
        print_row(name, f"{value:.2f}")
    print(
        f"\nExperiment 1 as a command: {seconds['script'] / seconds['ridgemc run relu.toml']:.1f}×"
    )


def efficiency():
    """A whole run beside the bare kernel, and two workers beside one."""
    x = np.random.default_rng(0).uniform(-1, 1, (10**6, 10))
    network = ridgemc.sample(ridgemc.Gaussian(10), 4096, "relu")
    seconds = best_seconds(
        {"bare": partial(network, x), "run": partial(run_stored, one_trial(10**6, 4096))}
    )
    print(f"\n10⁶ × 4096: {seconds['bare'] / seconds['run']:.0%} of the bare kernel's rate")

    print_header("one trial, two workers against one", "threads", "processes")
    keys = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, **keys) as one,
        LocalCluster(n_workers=2, **keys) as two,
        Client(one) as first,
        Client(two) as second,
    ):
        for count, width in ((10**6, 2**14), (2000, 2**22)):
            run = partial(ridgemc.run, one_trial(count, width))
            ways = [partial(run, workers=n) for n in (1, 2)] + [
                partial(run, cluster=c) for c in (first, second)
            ]
            times = best_seconds(dict(enumerate(ways)), rounds=3)
            print_row(
                f"{count} inputs × {width} neurons",
                f"{times[0] / times[1]:.2f}×",
                f"{times[2] / times[3]:.2f}×",
            )


def scale():
    """Time and peak memory of the command as one trial grows."""
    print_header("inputs × neurons", "seconds", "cores busy", "MiB")
    for count, width in ((10**6, 4096), (10**7, 4096), (2000, 2**22), (2000, 2**24)):
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [RIDGEMC, "run", one_trial(count, width), "--store", new_store(SCRATCH.name)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        samples = []
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            samples.append(process.cpu_percent(0.1) / 100)
        assert process.returncode == 0
        busy = np.quantile(samples, 0.8)  # start-up, which is serial, is left out
        print_row(
            f"{count} × {width}", f"{time.perf_counter() - started:.1f}", f"{busy:.1f}", peak >> 20
        )


PARTS = {part.__name__: part for part in (workflows, commands, efficiency, scale)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)}, or a ready workflow's name")
    for name in parser.parse_args().parts or PARTS:
        PARTS.get(name, partial(workflows, [name]))()
