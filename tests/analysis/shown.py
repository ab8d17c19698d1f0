"""What a user gets to see of some results, in each form."""

import csv
import io
import json

from matplotlib.text import Text

from ridgemc.analysis.formats import as_csv, as_json
from ridgemc.analysis.report import Report
from ridgemc.cli.tables import format_report


def printed(store, target=None):
    return format_report("a", Report(store, target))


def records(store, target=None):
    return json.loads(as_json({"a": Report(store, target)}))


def rows(store, target=None):
    return list(csv.DictReader(io.StringIO(as_csv({"a": Report(store, target)}))))


def words(figure):
    """All the text of a figure, on one line."""
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())
