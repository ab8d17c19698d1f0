"""`kind = "python"`: a measure that a function in the user's own file returns."""

from pydantic import JsonValue

from ridgemc.common import usercode
from ridgemc.common.folder import Folder
from ridgemc.errors import InputError
from ridgemc.measures.base import Law, Measure, MeasureSpec


class FactorySpec(MeasureSpec):
    factory: str
    params: dict[str, JsonValue] = {}  # noqa: RUF012  (pydantic copies it)
    law: Law | None = None

    def build(self, folder: Folder) -> Measure:
        factory = folder.function(self.factory)
        with folder.imports_beside(self.factory):
            measure = usercode.call(self.factory, factory, **self.params)
        if not isinstance(measure, Measure):
            raise InputError(
                f"{self.factory} must return a measure such as ridgemc.Density, not {measure!r:.60}"
            )
        return measure if self.law is None else measure.with_law(self.law)
