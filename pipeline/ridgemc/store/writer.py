"""The one writer of a store: it creates, repairs, extends and commits."""

from contextlib import ExitStack
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Self

from ridgemc.common import outputs
from ridgemc.errors import InputError, located
from ridgemc.store import reading
from ridgemc.store.directory import Directory
from ridgemc.store.header import Header
from ridgemc.store.locations import storage_at
from ridgemc.store.metadata import ROOT, SPARE_ROOT, Chunks, documents
from ridgemc.store.results import Results
from ridgemc.store.storage import Storage


class Writer(ExitStack):
    """Nothing in the store changes before `begin`. Without a location, nothing is written."""

    def __init__(self, location: str | PathLike[str] | None) -> None:
        super().__init__()
        self.storage = None if location is None else storage_at(location)
        if isinstance(self.storage, Directory):
            outputs.check_store(Path(self.storage.location))
        self._found: reading.Snapshot | None = None
        self._chunks: Chunks | None = None

    def __enter__(self) -> Self:
        if self.storage and reading.holds_store(self.storage):
            with ExitStack() as lock:
                with located(self.storage):
                    lock.enter_context(self.storage.lock())
                self._found = reading.read(self.storage)
                self.push(lock.pop_all())
        return self

    @property
    def earlier(self) -> Results | None:
        """What earlier runs left."""
        return self._found.results if self._found else None

    def begin(self, header: Header) -> None:
        """Make the store fit `header`, which may only have grown."""
        if self.storage is None:
            return
        storage, contents = self.storage, documents(header)
        root = contents.pop(ROOT)
        if self._found is None:
            self._create(storage, root)
        else:
            for key in set(self._found.damaged) - {ROOT}:
                storage.delete(key)
        storage.sweep()
        # In this order: the root commits an extension, and its copy is never ahead of it.
        steps = contents, {ROOT: root}, {SPARE_ROOT: root}
        stored = storage.read_all(chain(*steps))
        for step in steps:
            storage.write_all({key: each for key, each in step.items() if stored.get(key) != each})
        self._chunks = Chunks(root)

    def commit(self, results: Results) -> None:
        """Write the chunks that have changed. Each is replaced whole or not at all."""
        if self.storage and (chunks := self._chunks):
            self.storage.write_all(
                {
                    chunks.key(name, index): chunks.encode(name, index, results.arrays[name])
                    for name, index in results.unsaved
                }
            )
        results.unsaved.clear()

    def _create(self, storage: Storage, root: bytes) -> None:
        with located(storage):
            self.enter_context(storage.lock())
            if not storage.is_vacant():
                raise InputError("another run has just created this store")
        storage.write(ROOT, root)  # from here on, any later run can finish the job
