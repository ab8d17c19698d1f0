"""The variables of format 1, whose stores do not list them."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from ridgemc.store.variables import CASE_VARIABLES, CELL, Variable

_OF_THE_CASE = ("total_variation", "rounding_error", "input_dim", "law", "draw_fingerprint")
VARIABLES = {name: CASE_VARIABLES[name] for name in _OF_THE_CASE} | {
    "sup_error": Variable(CELL, "largest ‖f_N(x) − f(x)‖ over the inputs"),
    "l2_error": Variable(CELL, "root mean square of ‖f_N(x) − f(x)‖ over the inputs"),
    "weight_norm": Variable(CELL, "Σ ‖v_j‖ of the network"),
    "sup_searched": Variable(CELL, "largest error found on the whole set"),
    "worst_input": Variable((*CELL, "coordinate"), "the input that has sup_searched"),
    "sign_bound": Variable(CELL, "its mean over trials bounds the expected sup_error"),
    "bound": Variable(("width",), "Lipschitz bound on the expected sup_error"),
    "reference_sup": Variable((), "largest ‖f(x)‖ over the inputs"),
    "reference_l2": Variable((), "root mean square of ‖f(x)‖ over the inputs"),
    "reference_sup_error": Variable((), "largest error of the reference itself"),
    "reference_l2_error": Variable((), "root mean square error of the reference itself"),
}
_NEEDS: dict[str, dict[str, object]] = {
    "sup_searched": {"search_sup": True},
    "worst_input": {"search_sup": True},
    "sign_bound": {"random_signs": True, "sampler": "iid", "method": "sample"},
}


def declarations(workflow: Mapping[str, Any], swept: Mapping[str, list[Any]]) -> dict[str, Any]:
    """The header's `variables` and `only_in`."""
    only_in: dict[str, list[list[int]]] = {name: [] for name in _NEEDS}
    for case in product(*map(enumerate, swept.values())):
        settings = {**workflow, **{dim: value for dim, (_, value) in zip(swept, case, strict=True)}}
        for name, needs in _NEEDS.items():
            if all(settings[key] == needed for key, needed in needs.items()):
                only_in[name].append([index for index, _ in case])
    variables = {name: each for name, each in VARIABLES.items() if only_in.get(name) != []}
    return {"variables": variables, "only_in": only_in}
