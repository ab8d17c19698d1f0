"""How near Γ came to its target, in the same terms for a report and for `represent`."""

from collections.abc import Callable

import numpy as np

from ridgemc.common.arrays import Array

_CONSTANT = 1e-12  # a spread below this share of the target's size is the rounding of its mean


def share_of_spread(stored: Callable[[str], Array]) -> Array:
    """The representation error over the target's spread, or NaN for a constant target."""
    spread = stored("target_spread")
    varies = spread > _CONSTANT * np.nan_to_num(stored("reference_l2"))
    return np.asarray(stored("representation_error") / np.where(varies, spread, np.nan))


def missed_note(share: float, tolerance: float) -> str:
    return (
        f"the tolerance {tolerance:g} was not reached: "
        f"Γ comes within {share:.3g} of the target's spread"
    )
