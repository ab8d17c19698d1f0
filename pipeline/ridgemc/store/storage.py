"""Where a store lives, as plain keys and bytes. All reading and writing goes through here."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager

RECORDS = "records"  # a subgroup, because stray files in the root make Zarr warn
LOCK = f"{RECORDS}/run.lock"


class Storage(ABC):
    def __init__(self, location: str) -> None:
        self.location = location

    def __str__(self) -> str:
        return self.location

    @abstractmethod
    def read_all(self, keys: Iterable[str]) -> dict[str, bytes]:
        """The contents of those keys that exist."""

    def read(self, key: str) -> bytes | None:
        return self.read_all([key]).get(key)

    @abstractmethod
    def write(self, key: str, content: bytes) -> None:
        """Atomically and durably: a reader finds the old bytes or the new."""

    def write_all(self, contents: Mapping[str, bytes]) -> None:
        """In no order, since each write mostly waits for the disk or the network."""
        with ThreadPoolExecutor(8, "ridgemc-store") as writers:
            list(writers.map(self.write, contents, contents.values()))

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def is_vacant(self) -> bool:
        """Whether it holds nothing but what a run leaves if it is killed on its first write."""

    @abstractmethod
    def lock(self) -> AbstractContextManager[object]:
        """Keep other runs out, or raise InputError if one is in. No lock outlives a killed run."""

    @abstractmethod
    def sweep(self) -> None:
        """Remove the drafts of writes that a killed run never finished."""
