"""A store in a folder."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from ridgemc.common.disk import remove, replacing
from ridgemc.store.folder_lock import FolderLock
from ridgemc.store.storage import LOCK, RECORDS, Storage

_DRAFTS = f".{'[0-9a-f]' * 32}.partial"  # as `replacing` names them


class Directory(Storage):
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
