"""Refuse the rows that sum a table up, as a spreadsheet has below its data."""

import re
from collections.abc import Iterable

import numpy as np

from ridgemc.errors import InputError
from ridgemc.inputs.base import InputSet, rows_at_once

_FEWEST_TOTALLED = 5
_SUMMARY = re.compile(r"(?i:(sub-?|grand )?totals?|sum|mean|average|std):?|All")  # as pandas writes


def refuse_summary_labels(labels: Iterable[object]) -> None:
    for label in labels:
        if isinstance(label, str) and _SUMMARY.fullmatch(label.strip()):
            raise InputError(
                f"the row called {label!r} seems to sum up others; remove it, or rename it"
            )


def refuse_totals(table: InputSet) -> None:
    """Without a label, a row of sums shows near the end, perhaps before a row of means."""
    step = rows_at_once(table.dim)
    for place in range(max(table.count - 3, _FEWEST_TOTALLED), table.count):
        near = table.rows(max(0, place - step), place + 1)
        row, largest = near[-1], abs(near[:-1]).max(axis=0)
        if not (abs(row) / 2 > largest).any():
            continue
        with np.errstate(all="ignore"):
            blocks = (table.rows(top, min(top + step, place)) for top in range(0, place, step))
            is_sum = np.isclose(row, sum(each.sum(axis=0) for each in blocks), rtol=1e-3, atol=0)
        # Among small counts, some columns match by chance.
        share = is_sum[row != 0].mean()
        if share > 0.5 and (is_sum & (abs(row) / (2 if share == 1 else 4) > largest)).any():
            raise InputError(
                f"row {place + 1} of the data holds the sums of those above; remove it"
            )
