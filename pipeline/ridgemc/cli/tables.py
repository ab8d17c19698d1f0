"""Tables on the terminal, as plain text that reads as well in a batch log."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ridgemc.analysis.curves import label_text
from ridgemc.analysis.report import Report
from ridgemc.analysis.tables import Table, alerts, main_tables

if TYPE_CHECKING:
    import xarray as xr

_SUMMARY_ROWS = 60


def print_summary(results: xr.Dataset) -> None:
    """The errors and slopes with which a run ends."""
    report = Report(results)
    tables = "\n\n".join(_format_table(_shortened(table)) for table in main_tables(report))
    print("\n".join(filter(None, [tables, *alerts(report), report.completeness])))


def _shortened(table: Table) -> Table:
    hidden = len(table.rows) - _SUMMARY_ROWS
    more = [f"... and {hidden} more rows, which `ridgemc report` prints"] if hidden > 0 else []
    return table._replace(rows=table.rows[:_SUMMARY_ROWS], remarks=more + table.remarks)


def format_report(name: str, report: Report) -> str:
    heading = [f"{label_text(name)}: {report.completeness or 'complete'}", *alerts(report)]
    return "\n\n".join(["\n".join(heading), *map(_format_table, main_tables(report))])


def _format_table(table: Table) -> str:
    """Names to the left, numbers to the right, and each note after its row."""
    rows = [table.header, *table.rows]
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    cells = [f"{{:{'<' if i < table.labels else '>'}{size}}}" for i, size in enumerate(sizes)]
    line = "  ".join([*cells, "{}"])
    return "\n".join([table.title, *(line.format(*row).rstrip() for row in rows), *table.remarks])
