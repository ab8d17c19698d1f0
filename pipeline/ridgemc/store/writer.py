"""The one writer of a store: it creates, repairs, extends and commits."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Self

from ridgemc import outputs
from ridgemc.errors import InputError, located
from ridgemc.store import reading
from ridgemc.store.layout import Header
from ridgemc.store.metadata import ROOT, SPARE_ROOT, Chunks, documents
from ridgemc.store.place import Directory, Place, place_of
from ridgemc.store.records import Records
from ridgemc.store.results import Results


class Writer(ExitStack):
    """Nothing in the store changes before `begin`. Without a location, nothing is written."""

    def __init__(self, location: str | PathLike[str] | None) -> None:
        super().__init__()
        self.place = None if location is None else place_of(location)
        if isinstance(self.place, Directory):
            outputs.check_store(Path(self.place.location))
        self.records = Records(self.place)
        self._found: reading.Snapshot | None = None
        self._chunks: Chunks | None = None

    def __enter__(self) -> Self:
        if self.place and reading.holds_store(self.place):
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

    def begin(self, header: Header) -> None:
        """Make the store fit `header`, which may only have grown."""
        if self.place is None:
            return
        place, contents = self.place, documents(header)
        root = contents.pop(ROOT)
        if self._found is None:
            self._create(place, root)
        else:
            for key in set(self._found.damaged) - {ROOT}:
                place.delete(key)
        place.sweep()
        # In this order: the root commits an extension, and its copy is never ahead of it.
        contents |= {ROOT: root, SPARE_ROOT: root}
        stored = place.read_all(contents)
        for key, content in contents.items():
            if stored.get(key) != content:
                place.write(key, content)
        self._chunks = Chunks(root)

    def commit(self, results: Results) -> None:
        """Write the chunks that have changed. Each is replaced whole or not at all."""
        for name, index in list(results.unsaved):
            if self.place and self._chunks:
                content = self._chunks.encode(name, index, results.arrays[name])
                self.place.write(self._chunks.key(name, index), content)
            del results.unsaved[name, index]

    def _create(self, place: Place, root: bytes) -> None:
        with located(place):
            self.enter_context(place.lock())
            if not place.is_vacant():
                raise InputError("another run has just created this store")
        place.write(ROOT, root)  # from here on, any later run can finish the job
