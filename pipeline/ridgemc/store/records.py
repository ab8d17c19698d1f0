"""Small bundles of arrays beside the results: what a redraw needs, and unfinished sums."""

import hashlib
import io
from collections.abc import Mapping

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.store.results import CaseIndex
from ridgemc.store.storage import RECORDS, Storage

_SEAL_BYTES = 32


class CaseRecords:
    """Each can be computed again, so one that fails its checksum counts as absent."""

    def __init__(self, storage: Storage | None, case: CaseIndex) -> None:
        """Without storage, nothing is kept."""
        self._storage, self.case = storage, case

    def read(self, name: str) -> dict[str, Array]:
        content = self._storage and self._storage.read(self._key(name))
        if not content or content != _sealed(content[:-_SEAL_BYTES]):
            return {}
        with np.load(io.BytesIO(content[:-_SEAL_BYTES]), allow_pickle=False) as archive:
            return dict(archive)

    def write(self, name: str, arrays: Mapping[str, Array]) -> None:
        """Replace a record. With no arrays, remove it."""
        if self._storage is None:
            return
        if not arrays:
            self._storage.delete(self._key(name))
            return
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
        self._storage.write(self._key(name), _sealed(content.getvalue()))

    def of_trial(self, trial: int) -> dict[str, Array]:
        return self.read(f"trial-{trial}")

    def add_to_trial(self, trial: int, arrays: Mapping[str, Array]) -> None:
        self.write(f"trial-{trial}", {**self.of_trial(trial), **arrays})

    def _key(self, name: str) -> str:
        return f"{RECORDS}/{'-'.join(['case', *map(str, self.case), name])}.npz"


def _sealed(archive: bytes) -> bytes:
    """Zip's own checksums leave out its directory. Its readers ignore what follows the archive."""
    return archive + hashlib.sha256(archive).digest()
