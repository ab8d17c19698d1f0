"""How near Γ's integral is to the `[target]` against which a study's errors are measured."""

import numpy as np

from ridgemc.analysis.curves import Curves
from ridgemc.analysis.floors import ABOVE_ROUNDING
from ridgemc.common.arrays import Array
from ridgemc.common.tolerance import missed_note, share_of_spread

BOUNDS_REMARK = "The bounds cover the distance to Γ's integral, not the representation error."
_STORED = ("representation_error", "representation_sup_error", "target_spread")


def representation_arrays(curves: Curves) -> dict[str, Array]:
    """For each curve: what is stored, the error's share of the spread, and a note on a miss."""
    if _STORED[0] not in curves.results:
        return {}
    stored = {name: curves.read(name) for name in _STORED}
    error, share = stored[_STORED[0]], share_of_spread(curves.read)
    tolerance = curves.setting("target.tolerance").astype(float)
    missed = (share > tolerance) & ~curves.has("measure.kind")
    missed &= ~(error <= ABOVE_ROUNDING * curves.read("rounding_error"))
    notes = np.full(len(error), "", object)
    for row in np.flatnonzero(missed):
        notes[row] = missed_note(share[row], tolerance[row])
    return stored | {"representation_share": share, "representation_note": notes}
