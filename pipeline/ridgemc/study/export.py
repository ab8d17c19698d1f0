"""Write a stored network to a file."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ridgemc.common import outputs
from ridgemc.common.disk import write_npz
from ridgemc.common.folder import Folder
from ridgemc.common.spec import fold_case
from ridgemc.errors import InputError, suggestion
from ridgemc.measures.atoms import AtomsSpec
from ridgemc.measures.sequence import MAX_HELD_WEIGHTS
from ridgemc.networks import files
from ridgemc.networks.network import Network
from ridgemc.problems.problem import Problem
from ridgemc.problems.settings import Settings
from ridgemc.study.redraw import Location, StoredNetwork
from ridgemc.workflow.workflow import Workflow

_log = logging.getLogger(__name__)
_PRECISIONS = ("float64", "float32", "float16", "bfloat16")


def export(
    store: Location,
    width: int,
    *,
    trial: int = 0,
    case: Mapping[str, Any] | None = None,
    workflow: Workflow | Location | None = None,
    output: Location | None = None,
    inputs: Location | None = None,
    precision: str | None = None,
) -> Network:
    """The network behind one stored error, with `case` giving a value for each swept dimension.

    `workflow` is needed where the study ran code of yours, or its files have moved. `output` is a
    network file to write, and `inputs` an `.npz` for the inputs `x` and their `reference` values.
    With `precision` the weights are rounded, and the errors that they then have are logged.
    """
    stored = StoredNetwork(store, width, trial, case or {}, workflow)
    network, remark = written(stored, output, inputs, precision)
    if remark:
        _log.info("%s", remark)
    return network


def written(
    stored: StoredNetwork, output: Location | None, inputs: Location | None, precision: str | None
) -> tuple[Network, str]:
    """And what rounding has done to its errors."""
    problem, paths = stored.problem, [None if p is None else Path(p) for p in (output, inputs)]
    outputs.check(zip(paths, [files.SUFFIXES, [".npz"]], strict=True), stored.files_read)
    if inputs and problem.inputs.count * problem.inputs.dim > MAX_HELD_WEIGHTS:
        raise InputError(f"{inputs}: over {MAX_HELD_WEIGHTS:,} numbers are too many to write")
    destination = Destination(paths[0], precision, problem, stored.settings, stored.folder)
    (network, blocks), remark = stored.drawn(keep=inputs is not None), ""
    if destination.precision:
        network = destination.rounded(network)
        changes = (
            f"{name} {error:.3e} (stored: {stored.value(name):.3e})"
            for name, error in stored.measured(network)[0].items()
        )
        remark = f"In {destination.precision}: {', '.join(changes)}"
    destination.write(network)
    if inputs is not None:
        x, reference = map(np.concatenate, zip(*blocks, strict=True))
        write_npz(Path(inputs), {"x": x, "reference": reference})
    return network, remark


class Destination:
    """With a checkpoint's own names and layout, the tensors load straight back into its model."""

    def __init__(
        self,
        path: Path | None,
        precision: str | None,
        problem: Problem,
        case: Settings,
        folder: Folder,
    ) -> None:
        spec, self._path, self.precision = case.measure, path, fold_case(precision)
        self._like: files.Arrangement | None = None
        its_type = ""
        if isinstance(spec, AtomsSpec):
            self._like, its_type = spec.arrangement(folder)
        if self.precision == "source":
            if its_type not in _PRECISIONS:
                raise InputError(
                    "precision: `source` needs a measure of atoms from a file of floats"
                )
            self.precision = its_type
        if self.precision not in (None, *_PRECISIONS):
            hint = suggestion(str(precision), ["source", *_PRECISIONS])
            raise InputError(f"precision: unknown type {precision!r}; {hint}")
        if path:
            files.check_writable(path, problem.activation, is_complex=False)

    def rounded(self, network: Network) -> Network:
        return Network.of(network.layer.rounded(self.precision), network.activation)

    def write(self, network: Network) -> None:
        if self._path:
            files.write(self._path, network.layer, network.activation, self._like, self.precision)
