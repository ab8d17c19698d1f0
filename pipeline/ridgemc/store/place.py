"""Where a store lives, as plain keys and bytes."""

from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path

from ridgemc.disk import replacing
from ridgemc.errors import InputError
from ridgemc.store.lock import local_lock

RECORDS = "records"  # a subgroup, because stray files in the root make Zarr warn


class Place:
    """A folder on a local or shared disk."""

    def __init__(self, location: str | PathLike[str]) -> None:
        self._root = Path(location).expanduser()
        self.location = str(self._root)  # as Zarr takes it

    def __str__(self) -> str:
        return self.location

    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, key: str, content: bytes) -> None:
        """Atomically: a reader finds the old bytes or the new."""
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def is_vacant(self) -> bool:
        """Whether it holds nothing but what a run leaves if it is killed on its first write."""
        if self._root.exists() and not self._root.is_dir():
            return False
        ours = (self._root / RECORDS, self._lock_path)
        return all(path in ours or path.suffix == ".partial" for path in self._root.rglob("*"))

    def lock(self) -> AbstractContextManager[None]:
        """Keep other runs out, or raise InputError if one is in. It dies with its process."""
        try:
            self._lock_path.parent.mkdir(parents=True, exist_ok=True)
        except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
            raise InputError(f"cannot be written: {error.strerror}") from error
        return local_lock(self._lock_path)

    def sweep(self) -> None:
        """Remove the drafts of writes that a killed run never finished."""
        for draft in self._root.rglob("*.partial"):
            draft.unlink()

    @property
    def _lock_path(self) -> Path:
        return self._root / RECORDS / "run.lock"


def place_of(location: str | PathLike[str]) -> Place:
    return Place(location)
