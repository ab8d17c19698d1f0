"""Results with known answers, made with plain NumPy in the layout of a store."""

import json

import numpy as np
import xarray as xr

WIDTHS = 2 ** np.arange(2, 13)
HOSTILE = ["<script>document.title='run'</script>", r"$\frac{5$ & $10", "=1+1", "_hidden"]


def results(errors, widths=WIDTHS, sweep=None, **variables):
    """A store of `errors` (swept..., trial, width); keywords replace or add variables."""
    sweep = sweep or {}
    dims = (*sweep, "trial", "width")
    errors = np.asarray(errors, float)
    per_case = {
        "total_variation": 1.0,
        "reference_sup": 2.0,
        "reference_l2": 0.5,
        "reference_sup_error": 0.0,
        "reference_l2_error": 0.0,
        "rounding_error": 2e-16,
    }
    per_trial = {"sup_error": errors, "l2_error": errors / 3, "weight_norm": 1.0}
    data = {
        name: (dims[:-2], np.full(errors.shape[:-2], value))
        if name in (*per_case, "deterministic", "input_count", "fit_overlap")
        else (dims, np.full(errors.shape, value))
        for name, value in (per_case | per_trial | variables).items()
    }
    bound = np.full((*errors.shape[:-2], len(widths)), 16 / np.sqrt(widths))
    attrs = {
        "format_version": 1,
        "workflow": json.dumps(
            {"seed": 7, "sweep": {k: list(map(str, v)) for k, v in sweep.items()}}
        ),
        "file_digests": json.dumps({"inputs.path": "sha256:" + "5e" * 32}),
        "versions": json.dumps({"ridgemc": "0.1.0", "numpy": np.__version__}),
    }
    coords = {**sweep, "trial": np.arange(errors.shape[-2]), "width": widths}
    return xr.Dataset({**data, "bound": ((*sweep, "width"), bound)}, coords, attrs)


def exact(curve, widths=WIDTHS, trials=1, **variables):
    """The store of a deterministic method."""
    return results(np.tile(curve, (trials, 1)), widths, deterministic=1.0, **variables)


def nested_errors(shape, widths=WIDTHS, seed=0, bias=0.0, inputs=4):
    """Sup errors of running means of normal draws: slope −1/2 exactly, and correlated widths.

    `bias` is added before the maximum is taken, as a wrong reference would be.
    """
    steps = np.random.default_rng(seed).standard_normal((*shape, inputs, len(widths)))
    sums = (steps * np.sqrt(np.diff(widths, prepend=0))).cumsum(-1)
    return np.abs(sums / widths + bias).max(-2)


def studies(errors, widths=WIDTHS, **variables):
    """Many repeats of one study, as the cases of one store."""
    return results(errors, widths, {"repeat": np.arange(len(errors))}, **variables)


def swept(sweep, trials=20, seed=0):
    shape = [len(values) for values in sweep.values()]
    scale = np.linspace(0.3, 1.5, int(np.prod(shape))).reshape(*shape, 1, 1)
    return results(scale * nested_errors((*shape, trials), seed=seed), sweep=sweep)
