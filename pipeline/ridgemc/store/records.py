"""Small bundles of arrays beside the results: what a redraw needs, and unfinished sums."""

import hashlib
import io
from collections.abc import Mapping

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.store.storage import RECORDS, Storage

_SEAL_BYTES = 32


class Records:
    """Each can be computed again, so one that fails its checksum counts as absent."""

    def __init__(self, storage: Storage | None, prefix: str = "") -> None:
        """Without storage, they last as long as this object."""
        self._storage, self._prefix = storage, prefix
        self._in_memory: dict[str, Mapping[str, Array]] = {}

    def read(self, name: str) -> dict[str, Array]:
        if self._storage is None:
            return dict(self._in_memory.get(name, {}))
        content = self._storage.read(self._key(name))
        if not content or content != _sealed(content[:-_SEAL_BYTES]):
            return {}
        with np.load(io.BytesIO(content[:-_SEAL_BYTES]), allow_pickle=False) as archive:
            return dict(archive)

    def write(self, name: str, arrays: Mapping[str, Array]) -> None:
        """Replace a record. With no arrays, remove it."""
        if self._storage is None:
            self._in_memory[name] = arrays
            return
        if not arrays:
            self._storage.delete(self._key(name))
            return
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
        self._storage.write(self._key(name), _sealed(content.getvalue()))

    def _key(self, name: str) -> str:
        return f"{RECORDS}/{self._prefix}{name}.npz"


class CaseRecords(Records):
    """`shared` are those of the whole study."""

    def __init__(self, shared: Records, case: tuple[int, ...]) -> None:
        super().__init__(shared._storage, "-".join(["case", *map(str, case), ""]))
        self.shared, self.case = shared, case

    def of_trial(self, trial: int) -> dict[str, Array]:
        return self.read(f"trial-{trial}")

    def add_to_trial(self, trial: int, arrays: Mapping[str, Array]) -> None:
        self.write(f"trial-{trial}", {**self.of_trial(trial), **arrays})


def _sealed(archive: bytes) -> bytes:
    """Zip's own checksums leave out its directory. Its readers ignore what follows the archive."""
    return archive + hashlib.sha256(archive).digest()
