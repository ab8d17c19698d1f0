"""Tables on the terminal, as plain text that reads as well in a batch log."""

import xarray as xr

from ridgemc.analysis.curves import label_text
from ridgemc.analysis.report import Report, Table

_SUMMARY_ROWS = 60


def print_summary(results: xr.Dataset) -> None:
    """The errors and slopes with which a run ends."""
    report = Report(results)
    table = report.rates_table()
    print(_format_table(table._replace(rows=table.rows[:_SUMMARY_ROWS])))
    if len(table.rows) > _SUMMARY_ROWS:
        print(f"... and {len(table.rows) - _SUMMARY_ROWS} more rows, which `ridgemc report` prints")
    if report.completeness:
        print(report.completeness)


def format_report(name: str, report: Report) -> str:
    heading = f"{label_text(name)}: {report.completeness or 'complete'}"
    return "\n\n".join([heading, *map(_format_table, report.tables())])


def _format_table(table: Table) -> str:
    """Names to the left, numbers to the right, and each note after its row."""
    rows = [table.header, *table.rows]
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    cells = [f"{{:{'<' if i < table.labels else '>'}{size}}}" for i, size in enumerate(sizes)]
    line = "  ".join([*cells, "{}"])
    return "\n".join([table.title, *(line.format(*row).rstrip() for row in rows)])
