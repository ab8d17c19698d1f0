"""Runs on batch systems."""

import re
from pathlib import Path

from live_runs import RIDGEMC, wait_until


def submit(namespace, study, profile):
    """The driver's job id and log, and the folder of its workers' logs."""
    options = ("--store", study.store, "--cluster", profile)
    printed = namespace.do("env", "-C", study.folder, *RIDGEMC, "submit", study.workflow, *options)
    found = re.match(r"Submitted job (\d+)\nIts log will be (.*)\n", printed)
    log = Path(found[2])
    named = wait_until(lambda: log.exists() and re.search("logs are in (.*)\n", log.read_text()))
    return found[1], log, Path(named[1])
