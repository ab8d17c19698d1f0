"""What a store can hold. Methods and metrics declare their own variables in the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.labels import LABEL

CELL = ("trial", "width")  # the dimensions of a value that each network has


@dataclass(frozen=True)
class Variable:
    """Its `dims` follow the swept ones: none, `("width",)`, `CELL`, or `(*CELL, "coordinate")`.

    Reports show a variable over `CELL` as an error if its `attributes` give it a `title`. The
    attribute `trials` names another, which says how many of the first trials have this one.
    """

    dims: tuple[str, ...]
    meaning: str
    attributes: Mapping[str, str] = field(default_factory=dict)
    is_text: bool = False
    is_fixed: bool = False  # a run that finds another value than the stored one is another study

    def blank(self, shape: tuple[int, ...]) -> Array:
        return np.full(shape, "", object) if self.is_text else np.full(shape, np.nan)

    @property
    def attrs(self) -> dict[str, str]:
        return {"long_name": self.meaning, **self.attributes}


# Those that describe a case, whatever its method and metrics.
CASE_VARIABLES = {
    "total_variation": Variable((), "V, the mass of |Γ|"),
    "rounding_error": Variable((), "size of rounding errors in a network with Σ ‖v_j‖ = V"),
    "input_dim": Variable((), "dimension of the inputs"),
    "input_count": Variable((), "number of inputs on which the errors are measured"),
    "fit_overlap": Variable((), "how many of the inputs are fitting points too"),
    "deterministic": Variable((), "1 if all trials give the same networks, else 0"),
    LABEL: Variable((), "polar: drawn from |Γ|; base: weighted draws", is_text=True),
    "draw_fingerprint": Variable((), "changes if the case's first draws change"),
    "code_fingerprint": Variable((), "changes if a user's density, target or activation does"),
}
