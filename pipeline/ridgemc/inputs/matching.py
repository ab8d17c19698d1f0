"""Keep a column's meaning the same in all the inputs of one study."""

from collections.abc import Sequence

from ridgemc.common.folder import Folder
from ridgemc.errors import InputError, located
from ridgemc.inputs.base import InputSet
from ridgemc.inputs.columns import Header
from ridgemc.inputs.given import Given


class ColumnMatcher:
    """A case's order comes from its own `[inputs]`, so cases that disagree are refused."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._headers: dict[Header, str] = {}  # with the first file that had each
        self._digests: dict[str, str] = {}

    def admit(self, inputs: InputSet) -> None:
        """Check the measured inputs of a case against those of the cases before it."""
        if not isinstance(inputs, Given):
            return
        for header, source in self._headers.items():
            if inputs.header.contradicts(header):
                raise InputError(
                    f"{inputs.source} has the columns {inputs.header}, but {source} has {header}; "
                    "list them in `columns`, in the order that the measure takes"
                )
        self._headers.setdefault(inputs.header, inputs.source)
        self._record(inputs)

    def matched(self, points: InputSet, inputs: InputSet) -> InputSet:
        """The fitting points, with their columns in the order of the measured inputs."""
        if not isinstance(points, Given):
            return points
        if isinstance(inputs, Given):
            with located(points.source):
                order = points.header.order_for(inputs.header)
            points = points.reordered(order) if order else points
        self._record(points)
        return points

    def _record(self, inputs: Given) -> None:
        if self._digests.setdefault(inputs.source, inputs.digest) != inputs.digest:
            raise InputError(
                f"{inputs.source} would be read in two ways in this study; "
                "give it the same `header` and `columns` wherever it is used"
            )
        self._folder.digests[inputs.source] = inputs.digest


def check_names(points: InputSet, names: Sequence[str]) -> None:
    """Networks take a model's columns by position, so no other order may seem to work."""
    header = points.header if isinstance(points, Given) else Header()
    if (
        names
        and header.rows
        and not header.is_chosen
        and header.find(names) != [*range(len(names))]
    ):
        raise InputError(
            f"the columns are {header}, but the model takes {', '.join(names):.200}; "
            "give them those names and that order, or list them in `columns`"
        )
