"""A store may gain trials, widths and sweep values. Any other change would mix two studies."""

import re
from itertools import product
from typing import Any

from ridgemc.errors import InputError
from ridgemc.folder import Folder
from ridgemc.store.layout import Header
from ridgemc.store.results import CaseIndex, Results
from ridgemc.study.facts import Facts
from ridgemc.study.keys import flattened
from ridgemc.study.upgrade import with_defaults_of
from ridgemc.study.workflow import Workflow


class DifferentStudy(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the store holds a different study: {cause}; choose another store")


def grown_axes(header: Header, workflow: Workflow) -> tuple[dict[str, list[Any]], list[int]]:
    """The sweep and the widths in the store's order, with new values last."""
    stored = dict(header.workflow)
    sweep, trials, _ = (stored.pop(key) for key in ("sweep", "trials", "widths"))
    for key in sorted(sweep.keys() ^ workflow.sweep.keys()):
        raise DifferentStudy(
            f"{key} is swept in the {'store' if key in sweep else 'workflow'} only"
        )
    if workflow.trials < trials:
        raise DifferentStudy(f"trials is {workflow.trials}, and the store already has {trials}")
    widths = _appended("widths", header.widths, workflow.widths)
    grown = {key: _appended(key, values, workflow.sweep[key]) for key, values in sweep.items()}

    before = flattened(stored)
    now = flattened(workflow.settings(product(*(sweep[key] for key in workflow.sweep))))
    now = with_defaults_of(header, now)
    for key in sorted(before.keys() | now.keys(), key=lambda key: not key.endswith("kind")):
        if before.get(key) != now.get(key):
            raise DifferentStudy(f"{key} is {now.get(key)!r}, but {before.get(key)!r} in the store")
    return grown, widths


def check_contents(header: Header, folder: Folder) -> None:
    for path, digest in header.file_digests.items():
        if folder.digests.get(path, digest) != digest:
            raise DifferentStudy(f"the contents of {path} have changed{_or_misread(header)}")
    for part, digest in header.object_digests.items():
        if digest and (folder.object_digests.get(part) or digest) != digest:
            raise DifferentStudy(f"{re.sub(r'#[0-9a-f]+', '', part)} has changed")


def check_draws(results: Results, case: CaseIndex, facts: Facts) -> None:
    if results.includes(case) and not facts.matches(results.arrays["draw_fingerprint"][case]):
        header = results.header
        raise DifferentStudy(
            "the same seed now gives other draws or another reference, because the measure, the "
            f"activation or the random streams have changed (the store used NumPy "
            f"{header.versions['numpy']}){_or_misread(header)}"
        )


def _or_misread(header: Header) -> str:
    return ", or ridgemc 0.1, which made the store, got them wrong" * (header.format_version == 1)


def _appended(key: str, stored: list[Any], asked: list[Any]) -> list[Any]:
    old, new = set(stored), set(asked)
    if dropped := [value for value in stored if value not in new]:
        raise DifferentStudy(f"{key} lacks {dropped[0]!r}, which the store already has")
    return stored + [value for value in asked if value not in old]
