"""Find one case of a stored study, with the workflow that made it."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from ridgemc.common.dotted import flattened
from ridgemc.common.folder import Folder
from ridgemc.common.labels import CASE, chosen_cases, dimension_name, position
from ridgemc.errors import InputError, located, suggestion
from ridgemc.measures import Measure
from ridgemc.store import reading
from ridgemc.store.header import Header
from ridgemc.store.locations import storage_at
from ridgemc.store.records import Records
from ridgemc.store.results import CaseIndex
from ridgemc.study import extension
from ridgemc.targets.representation import Representation
from ridgemc.workflow.workflow import Point, Workflow

NO_MEASURE = "the computed Γ is missing or damaged; run the workflow again"


def measure(store: str | PathLike[str], case: Mapping[str, Any]) -> Measure:
    """A case's Γ. No code of the user's runs, and a computed Γ needs none of the study's files."""
    storage = storage_at(store)
    header = reading.read(storage).results.header
    with located(storage):
        workflow = workflow_of(header, needs_target=False)
        settings = workflow.cases[point_of(header, workflow, case_index(header, case))]
        if settings.measure:
            built = settings.measure.build(folder := Folder(workflow.folder, may_run_code=False))
            extension.check_contents(header, folder)
            return built
        if not (record := Records(storage).read(settings.measure_record)):
            raise InputError(NO_MEASURE)
        return Representation(record)


def workflow_of(header: Header, needs_target: bool = True) -> Workflow:
    settings = flattened(header.workflow)
    kinds = {str(value) for key, value in settings.items() if key.endswith(".kind")}
    activations = (str(value) for key, value in settings.items() if key.endswith("activation"))
    targets = (str(value) for key, value in settings.items() if "target." in key and needs_target)
    if kinds & {"object", "array"} or any(
        each.startswith("<") for each in (*activations, *targets)
    ):
        raise InputError(
            "this study was built from Python objects; pass the same Workflow to ridgemc.export"
        )
    return Workflow(header.folder, **header.workflow)


def case_index(header: Header, case: Mapping[str, Any]) -> CaseIndex:
    asked = {dimension_name(key): value for key, value in case.items()}
    known = [*header.swept, *map(dimension_name, header.listed)]
    for dim in asked.keys() - known:
        raise InputError(f"{dim} is not swept; {suggestion(dim, known)}")
    if header.listed:
        coordinates = {name: each.tolist() for name, each in header.coordinates().items()}
        places = chosen_cases(coordinates, {name: [value] for name, value in asked.items()})
        if len(places) > 1:
            raise InputError(
                f"the cases {places!r:.200} all fit; name one with --case {CASE}=NUMBER, "
                f"or by its {', '.join(known[1:])}"
            )
        return (places[0],)
    for dim, values in header.swept.items():
        if dim not in asked and len(values) > 1:
            raise InputError(f"{dim} is swept; name one of {values!r:.200} with --case {dim}=VALUE")
    return tuple(
        position(dim, asked.get(dim, values[0]), values) for dim, values in header.swept.items()
    )


def point_of(header: Header, workflow: Workflow, index: CaseIndex) -> Point:
    sweep, _ = extension.grown_axes(header, workflow)
    named = {key: values[i] for (key, values), i in zip(sweep.items(), index, strict=True)}
    return tuple(named[key] for key in workflow.sweep)
