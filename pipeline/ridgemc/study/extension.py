"""A store may gain trials, widths and sweep values. Any other change would mix two studies."""

import math
import re
from collections.abc import Hashable, Iterable
from functools import cache
from itertools import product
from typing import Any

from ridgemc.common.dotted import flattened, frozen, with_values
from ridgemc.common.folder import Folder
from ridgemc.common.labels import CASE
from ridgemc.errors import InputError
from ridgemc.problems import fingerprint
from ridgemc.store.header import Header
from ridgemc.store.results import Results
from ridgemc.study.cases import CheckedCase
from ridgemc.study.upgrade import with_defaults_of
from ridgemc.workflow.workflow import Workflow


def _different(cause: str) -> InputError:
    return InputError(f"the store holds a different study: {cause}; choose another store")


def grown_axes(header: Header, workflow: Workflow) -> tuple[dict[str, list[Any]], list[int]]:
    """The sweep and the widths in the store's order, with new values last.

    A `[[sweep]]` comes as the numbers of the workflow's entries.
    """
    stored = dict(header.workflow)
    sweep, trials, _ = (stored.pop(key) for key in ("sweep", "trials", "widths"))
    if isinstance(sweep, list) != bool(workflow.entries):
        raise _different(f"only the {'workflow' if workflow.entries else 'store'} has a [[sweep]]")
    if workflow.trials < trials:
        raise _different(f"trials is {workflow.trials}, and the store already has {trials}")
    widths = _appended("widths", header.widths, workflow.widths)
    if workflow.entries:
        found = _stored_entries([with_values(stored, entry) for entry in sweep], workflow)
        return {CASE: _appended(CASE, found, workflow.sweep[CASE])}, widths
    for key in sorted(sweep.keys() ^ workflow.sweep.keys()):
        raise _different(f"{key} is swept in the {'store' if key in sweep else 'workflow'} only")
    grown = {key: _appended(key, values, workflow.sweep[key]) for key, values in sweep.items()}

    points = list(product(*(sweep[key] for key in workflow.sweep)))
    before, now = flattened(stored), with_defaults_of(header, flattened(workflow.settings(points)))
    for key in _kinds_first(before.keys() | now.keys()):
        # A key that is newer than the store had its default there.
        if before.get(key) != now.get(key) and (
            key in before or not workflow.is_default(key, points)
        ):
            raise _different(_change(key, before, now))
    return grown, widths


def _stored_entries(stored: list[dict[str, Any]], workflow: Workflow) -> list[int]:
    """For the settings of each stored case, the number of the workflow's entry that has them."""
    now = [flattened(case.model_dump()) for case in workflow.cases.values()]
    # A key that is newer than the store had its default there.
    given = [flattened(case.model_dump(exclude_defaults=True)) for case in workflow.cases.values()]

    def seen(number: int, keys: frozenset[str]) -> dict[str, Any]:
        return {key: now[number].get(key) for key in keys | given[number].keys()}

    @cache
    def numbers(keys: frozenset[str]) -> dict[Hashable, int]:
        return {frozen(seen(number, keys)): number for number in range(len(now))}

    tables = [flattened(each) for each in stored]
    found = [numbers(frozenset(each)).get(frozen(each), -1) for each in tables]
    if -1 in found:
        before = tables[place := found.index(-1)]
        cause = f"sweep lacks case {place}, which the store already has"
        changes = [
            [
                _change(key, before, each)
                for key in _kinds_first(each)
                if each[key] != before.get(key)
            ]
            for each in (seen(n, frozenset(before)) for n in sorted({*range(len(now))} - {*found}))
        ]
        nearest = f" (in the nearest entry, {min(changes, key=len)[0]})" if changes else ""
        raise _different(cause + nearest)
    return found


def _kinds_first(keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=lambda key: (not key.endswith("kind"), key))


def _change(key: str, before: dict[str, Any], now: dict[str, Any]) -> str:
    return f"{key} is {now.get(key)!r}, but {before.get(key)!r} in the store"


def check_contents(header: Header, folder: Folder) -> None:
    for path, digest in header.file_digests.items():
        if folder.digests.get(path, digest) != digest:
            raise _different(f"the contents of {path} have changed{_or_misread(header)}")
    for part, digest in header.object_digests.items():
        if digest and (folder.object_digests.get(part) or digest) != digest:
            raise _different(f"{re.sub(r'#[0-9a-f]+', '', part)} has changed")


def check_draws(results: Results, case: CheckedCase) -> None:
    stored, now = results.of_case(case.index), case.values
    if fingerprint.differ(stored.get("code_fingerprint", math.nan), now["code_fingerprint"]):
        raise _different("your density, target or activation now gives other values")
    if case.solving:
        return
    # Format 1 knows no more of a user's code than its first draws and its V.
    variation = stored.get("total_variation", math.nan)
    is_other = abs(variation - now["total_variation"]) > 1e-7 * variation
    if is_other or fingerprint.differ(
        stored.get("draw_fingerprint", math.nan), now["draw_fingerprint"]
    ):
        header = results.header
        raise _different(
            "the same seed now gives other draws or another reference, because the measure, the "
            f"activation or the random streams have changed (the store used NumPy "
            f"{header.versions['numpy']}){_or_misread(header)}"
        )


def _or_misread(header: Header) -> str:
    return ", or ridgemc 0.1, which made the store, got them wrong" * (header.format_version == 1)


def _appended(key: str, stored: list[Any], asked: list[Any]) -> list[Any]:
    old, new = set(stored), set(asked)
    if dropped := [value for value in stored if value not in new]:
        raise _different(f"{key} lacks {dropped[0]!r}, which the store already has")
    return stored + [value for value in asked if value not in old]
