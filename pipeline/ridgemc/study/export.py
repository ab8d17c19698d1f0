"""Draw a stored network again, and check it against its stored error."""

from __future__ import annotations

import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ridgemc.clusters.threads import on_threads
from ridgemc.common import outputs
from ridgemc.common.arrays import Array
from ridgemc.common.disk import write_npz
from ridgemc.common.folder import Folder
from ridgemc.common.labels import position
from ridgemc.errors import InputError, RunError, located
from ridgemc.execution.experiment import Experiment
from ridgemc.execution.graphs import Graph
from ridgemc.measures.atoms import AtomsSpec
from ridgemc.measures.sequence import MAX_HELD_WEIGHTS
from ridgemc.networks import files
from ridgemc.networks.cores import core_count, serial_blas
from ridgemc.networks.network import SUFFIXES, Network
from ridgemc.problems.builder import Builder
from ridgemc.problems.problem import Problem
from ridgemc.store import reading
from ridgemc.store.locations import storage_at
from ridgemc.store.records import CaseRecords, Records
from ridgemc.store.results import Results
from ridgemc.study import cases, extension, stored, upgrade
from ridgemc.workflow.workflow import Point, Workflow, as_workflow

Location = str | PathLike[str]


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
    storage = storage_at(store)
    results = reading.read(storage).results
    header = results.header
    with located(storage):
        index = stored.case_index(header, case or {})
        cell = (
            *index,
            position("trial", trial, range(header.trials)),
            position("width", width, header.widths),
        )
        if not (results.finished()[cell] and results.described()[index]):
            raise InputError("this network's error is missing or damaged; run the workflow again")
        chosen = stored.workflow_of(header) if workflow is None else as_workflow(workflow)
        point, records = (
            stored.point_of(header, chosen, index),
            CaseRecords(Records(storage), index),
        )
        folder = Folder(chosen.folder, may_run_code=workflow is not None)
        experiment = _same_experiment(results, chosen, point, folder, records, width)
    problem = experiment.problem
    read = outputs.files_read(header.attributes(), store, folder.path)
    written = [(output, SUFFIXES), (inputs, [".npz"])]
    outputs.check([(None if path is None else Path(path), kinds) for path, kinds in written], read)
    if inputs and problem.inputs.count * problem.inputs.dim > MAX_HELD_WEIGHTS:
        raise InputError(f"{inputs}: over {MAX_HELD_WEIGHTS:,} numbers are too many to write")

    network = _made_again(experiment, records, trial, width)
    growth = results.arrays["weight_norm"][cell] / (problem.measure.total_variation or 1)
    rounding = results.arrays["rounding_error"][index] * max(growth, 1)
    tolerance = 1000 * (rounding + np.spacing(results.arrays["reference_sup"][index]))
    errors = {name: results.arrays[name][cell] for name in ("sup_error", "l2_error")}
    blocks = _verified(problem, network, errors, tolerance, keep=inputs is not None)
    if output is not None:
        spec = chosen.cases[point].measure
        # Under the model's own names, the tensors load straight back into it.
        names = (
            spec.keys_in_file(folder)
            if isinstance(spec, AtomsSpec) and files.is_safetensors(Path(output))
            else None
        )
        files.write(Path(output), network.layer, network.activation.name, names)
    if inputs is not None:
        x, reference = map(np.concatenate, zip(*blocks, strict=True))
        write_npz(Path(inputs), {"x": x, "reference": reference})
    return network


def _same_experiment(
    results: Results,
    workflow: Workflow,
    point: Point,
    folder: Folder,
    records: CaseRecords,
    width: int,
) -> Experiment:
    """Refuses one that would not give the stored numbers."""
    builder = Builder(folder)
    case, built = cases.check(workflow, point, builder, records, np.array([width]), {})
    extension.check_contents(results.header, folder)
    extension.check_draws(results, case)
    if case.solving:
        raise InputError(stored.NO_MEASURE)
    if refusal := upgrade.refusal(results.header, workflow, point, built, builder):
        raise refusal
    return built.experiment


def _made_again(experiment: Experiment, records: CaseRecords, trial: int, width: int) -> Network:
    """By the tasks that made it in the run."""
    graph, problem, measure = (
        Graph(experiment, experiment),
        experiment.problem,
        experiment.problem.measure,
    )
    [networks] = graph.add_networks([trial], [width], records.of_trial)
    graph.add("export", lambda made: made.network(problem, width), networks)
    with on_threads(core_count()) as engine:
        neurons, extra_bias = engine.submit(graph).result()
    bias = None if measure.bias is None else measure.bias + extra_bias
    return Network.of(measure.layer(neurons, bias), problem.activation)


def _verified(
    problem: Problem, network: Network, errors: Mapping[str, float], tolerance: float, keep: bool
) -> list[tuple[Array, Array]]:
    """Measure the network's error anew. With `keep`, return the blocks of inputs and references."""
    measure, kept, largest, total = problem.measure, [], 0.0, 0.0
    for block in range(problem.block_count):
        x = problem.rows(block)
        values = network(x)
        with serial_blas():
            reference = problem.values(problem.inputs, block * problem.block_rows, x)
        reference = reference if measure.bias is None else reference + measure.bias
        squares = measure.outputs.squared_norms(values.reshape(reference.shape) - reference)
        largest, total = max(largest, squares.max()), total + squares.sum()
        kept += [(x, reference.reshape(values.shape))] if keep else []
    found = {"sup_error": math.sqrt(largest), "l2_error": math.sqrt(total / problem.inputs.count)}
    for name, error in found.items():
        # Another processor moves an ill-conditioned fit a little; other draws would move it a lot.
        if abs(error - errors[name]) > tolerance + 1e-4 * errors[name]:
            raise RunError(
                f"drawn again, the network has {name} {error:.6g}, but {errors[name]:.6g} is stored"
            )
    return kept
