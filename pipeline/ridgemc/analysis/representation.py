"""How near Γ's integral is to the `[target]` against which a study's errors are measured."""

import numpy as np

from ridgemc.analysis.curves import Curves
from ridgemc.analysis.floors import ABOVE_ROUNDING
from ridgemc.common.arrays import Array

BOUNDS_REMARK = "The bounds cover the distance to Γ's integral, not the representation error."
_STORED = ("representation_error", "representation_sup_error", "target_spread")
_SLACK = 1.1  # times the tolerance: Γ is chosen on other points than those measured
_CONSTANT = 1e-12  # a spread below this share of the target's size is the rounding of its mean


def representation_arrays(curves: Curves) -> dict[str, Array]:
    """For each curve: what is stored, the error's share of the spread, and a note on a miss."""
    if _STORED[0] not in curves.results:
        return {}
    stored = {name: curves.read(name) for name in _STORED}
    error, _, spread = stored.values()
    varies = spread > _CONSTANT * np.nan_to_num(curves.read("reference_l2"))
    share = error / np.where(varies, spread, np.nan)
    tolerance = curves.setting("target.tolerance").astype(float)
    missed = (share > _SLACK * tolerance) & ~curves.has("measure.kind")
    missed &= ~(error <= ABOVE_ROUNDING * curves.read("rounding_error"))
    notes = np.full(len(error), "", object)
    for row in np.flatnonzero(missed):
        notes[row] = (
            f"the tolerance {tolerance[row]:g} was not reached: "
            f"Γ comes within {share[row]:.3g} of the target's spread"
        )
    return stored | {"representation_share": share, "representation_note": notes}
