"""Timing on a machine that may be noisy."""

import math
import tempfile
import time
from pathlib import Path


def best_seconds(contenders, rounds=5, give_up=math.inf):
    """Each contender's best time. They take turns, so that a slow spell hits all of them.

    One that takes `give_up` times as long as the second fastest is not timed again.
    """
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(rounds):
        hopeless = give_up * max(sorted(best.values())[:2])
        for name, work in contenders.items():
            if best[name] > hopeless:
                continue
            time.sleep(0.15)  # the previous library's threads keep spinning for a while
            started = time.perf_counter()
            while True:  # short work is repeated, as the first call after a pause runs cold
                begun = time.perf_counter()
                work()
                best[name] = min(best[name], time.perf_counter() - begun)
                if time.perf_counter() > started + 0.1:
                    break
    return best


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def new_store(folder):
    """Deleting an old one can take as long as writing it, and is no part of a run."""
    return Path(tempfile.mkdtemp(dir=folder), "study.zarr")
