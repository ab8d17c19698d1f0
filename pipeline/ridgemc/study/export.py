"""Write a stored network to a file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ridgemc.common import outputs
from ridgemc.common.disk import write_npz
from ridgemc.common.folder import Folder
from ridgemc.errors import InputError
from ridgemc.measures.atoms import AtomsSpec
from ridgemc.measures.sequence import MAX_HELD_WEIGHTS
from ridgemc.networks import files
from ridgemc.networks.network import SUFFIXES, Network
from ridgemc.problems.settings import Settings
from ridgemc.study.redraw import Location, StoredNetwork
from ridgemc.workflow.workflow import Workflow


def export(
    store: Location,
    width: int,
    *,
    trial: int = 0,
    case: Mapping[str, Any] | None = None,
    workflow: Workflow | Location | None = None,
    output: Location | None = None,
    inputs: Location | None = None,
) -> Network:
    """The network behind one stored error, with `case` giving a value for each swept dimension.

    `workflow` is needed where the study ran code of yours, or its files have moved. `output` is a
    network file to write, and `inputs` an `.npz` for the inputs `x` and their `reference` values.
    """
    stored = StoredNetwork(store, width, trial, case or {}, workflow)
    problem, read = stored.problem, stored.files_read
    written = [(output, SUFFIXES), (inputs, [".npz"])]
    outputs.check([(None if path is None else Path(path), kinds) for path, kinds in written], read)
    if inputs and problem.inputs.count * problem.inputs.dim > MAX_HELD_WEIGHTS:
        raise InputError(f"{inputs}: over {MAX_HELD_WEIGHTS:,} numbers are too many to write")

    network, blocks = stored.drawn(keep=inputs is not None)
    if output is not None:
        write(network, Path(output), stored.settings, stored.folder)
    if inputs is not None:
        x, reference = map(np.concatenate, zip(*blocks, strict=True))
        write_npz(Path(inputs), {"x": x, "reference": reference})
    return network


def write(network: Network, path: Path, settings: Settings, folder: Folder) -> None:
    """Under a model's own names, the tensors load straight back into it."""
    spec, names = settings.measure, None
    if isinstance(spec, AtomsSpec) and files.is_safetensors(path):
        names = spec.keys_in_file(folder)
    files.write(path, network.layer, network.activation.name, names)
