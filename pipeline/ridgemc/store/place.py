"""Where a store lives, as plain keys and bytes. All reading and writing goes through here."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from os import PathLike, fspath
from pathlib import Path

from ridgemc import s3
from ridgemc.disk import remove, replacing
from ridgemc.errors import located
from ridgemc.store.folder_lock import FolderLock

RECORDS = "records"  # a subgroup, because stray files in the root make Zarr warn
LOCK = f"{RECORDS}/run.lock"
_DRAFTS = f".{'[0-9a-f]' * 32}.partial"  # as `replacing` names them


class Place(ABC):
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


class Directory(Place):
    """A folder on a local or shared disk."""

    def __init__(self, location: str) -> None:
        self._root = Path(location).expanduser()
        self._lock = FolderLock(self._root / LOCK)
        super().__init__(str(self._root))

    def read_all(self, keys: Iterable[str]) -> dict[str, bytes]:
        contents = {}
        for key in keys:
            try:
                contents[key] = (self._root / key).read_bytes()
            except (FileNotFoundError, NotADirectoryError):
                continue
        return contents

    def write(self, key: str, content: bytes) -> None:
        self._lock.confirm()
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)

    def delete(self, key: str) -> None:
        self._lock.confirm()
        remove(self._root / key)

    def is_vacant(self) -> bool:
        if self._root.exists() and not self._root.is_dir():
            return False
        return all(
            path == self._root / RECORDS or path.match(f"{LOCK}*") or path.match(_DRAFTS)
            for path in self._root.rglob("*")
        )

    def lock(self) -> AbstractContextManager[object]:
        return self._lock

    def sweep(self) -> None:
        for draft in self._root.rglob(_DRAFTS):
            draft.unlink()


def place_of(location: str | PathLike[str]) -> Place:
    if not s3.is_url(location):
        return Directory(fspath(location))
    from ridgemc.store.bucket import Bucket

    with located(location):
        return Bucket(fspath(location))
