"""Small bundles of arrays beside the results: what a redraw needs, and unfinished sums."""

import hashlib
import io
from collections.abc import Mapping

import numpy as np

from ridgemc.arrays import Array
from ridgemc.store.place import RECORDS, Place
from ridgemc.store.results import CaseIndex

_SEAL_BYTES = 32


class Records:
    """Each can be computed again, so one that fails its checksum counts as absent."""

    def __init__(self, place: Place | None) -> None:
        """Without a place, nothing is kept."""
        self._place = place

    def read(self, case: CaseIndex, name: str) -> dict[str, Array]:
        content = self._place and self._place.read(_key(case, name))
        if not content or content != _sealed(content[:-_SEAL_BYTES]):
            return {}
        with np.load(io.BytesIO(content[:-_SEAL_BYTES]), allow_pickle=False) as archive:
            return dict(archive)

    def write(self, case: CaseIndex, name: str, arrays: Mapping[str, Array]) -> None:
        """Replace a record. With no arrays, remove it."""
        if self._place is None:
            return
        if not arrays:
            self._place.delete(_key(case, name))
            return
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
        self._place.write(_key(case, name), _sealed(content.getvalue()))


def _key(case: CaseIndex, name: str) -> str:
    return f"{RECORDS}/{'-'.join(['case', *map(str, case), name])}.npz"


def _sealed(archive: bytes) -> bytes:
    """Zip's own checksums leave out its directory. Its readers ignore what follows the archive."""
    return archive + hashlib.sha256(archive).digest()
