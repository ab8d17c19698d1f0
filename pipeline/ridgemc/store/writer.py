"""The one writer of a store: it creates, repairs, extends and commits."""

from contextlib import ExitStack
from os import PathLike
from typing import Self

from ridgemc.errors import InputError, located
from ridgemc.store import reading
from ridgemc.store.layout import Header
from ridgemc.store.metadata import ROOT, documents
from ridgemc.store.place import Place, place_of
from ridgemc.store.records import Records
from ridgemc.store.results import Results


class Writer(ExitStack):
    """Nothing changes on disk before `begin`. Without a location, nothing ever does."""

    def __init__(self, location: str | PathLike[str] | None) -> None:
        super().__init__()
        self.place = None if location is None else place_of(location)
        self.records = Records(self.place)
        self._found: reading.Snapshot | None = None
        self._arrays: dict[str, reading.ZarrArray] = {}

    def __enter__(self) -> Self:
        if self.place and self._holds_store(self.place):
            with ExitStack() as lock:
                with located(self.place):
                    lock.enter_context(self.place.lock())
                self._found = reading.read(self.place)
                self.push(lock.pop_all())
        return self

    @property
    def earlier(self) -> Results | None:
        """What earlier runs left."""
        return self._found.results if self._found else None

    def begin(self, header: Header) -> Results:
        """Make the store fit `header`, which may only have grown, and return what it holds."""
        if self.place is None:
            return Results(header)
        place, contents = self.place, documents(header)
        if self._found is None:
            with located(place):
                self.enter_context(place.lock())
                if reading.header_at(place):
                    raise InputError("another run has just created this store")
            place.write(ROOT, contents[ROOT])  # from here on, any later run can finish the job
        else:
            for key in self._found.damaged:
                place.delete(key)
        place.sweep()
        for key in sorted(contents, key=lambda key: key == ROOT):  # the root commits an extension
            if place.read(key) != contents[key]:
                place.write(key, contents[key])
        _, self._arrays = reading.open_arrays(place, writable=True)
        return self._found.results.grown(header) if self._found else Results(header)

    def commit(self, results: Results) -> None:
        """Write the chunks that have changed. Each is replaced whole or not at all."""
        for name, index in list(results.unsaved):
            if self.place:
                array = self._arrays[name].with_config({"write_empty_chunks": True})
                region = reading.region_of(array, index)
                array[region] = results.arrays[name][region]
            del results.unsaved[name, index]

    @staticmethod
    def _holds_store(place: Place) -> bool:
        if reading.header_at(place):
            return True
        if not place.is_vacant():
            raise InputError(
                f"{place}: this exists and is not a ridgemc store; choose another path"
            )
        return False
