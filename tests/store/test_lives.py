"""Whatever happens to a store, it ends as a fresh run would, and exports what it stored."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import plain
import ridgemc
import zoo
from life import Life
from ridgemc.common.labels import dimension_name
from ridgemc.methods import METHODS
from ridgemc.sampling import SAMPLERS

SWEEPS = {"seed": [5, 0, 1], "sampler": ["sobol", "iid"], "method": ["greedy", "sample", "refit"]}
ENTRIES = [{"seed": 5}, {"seed": 1, "sampler": "sobol"}, {"seed": 2, "fit.ridge": 1e-6}, {}]


@st.composite
def tables(draw):
    name = draw(st.sampled_from(list(zoo.BUILDERS)))
    example = zoo.example(name)
    swept = draw(st.sampled_from([[], [], ["seed"], ["sampler", "method"], None]))
    return example._asdict() | {
        "trials": draw(st.sampled_from([1, 3])),
        "widths": draw(st.sampled_from([[1], [7], [2, 70]])),
        "method": draw(st.sampled_from(list(METHODS))),
        "sampler": draw(st.sampled_from(list(SAMPLERS))),
        "precision": draw(st.sampled_from(["float64", "float32"])),
        "random_signs": draw(st.booleans()),
        "search_sup": not example.measure.is_estimated and draw(st.integers(0, 3)) == 3,
        "fit": {"count": 90, "pool": 100},
        "sweep": ENTRIES[:1] if swept is None else {key: SWEEPS[key][:1] for key in swept},
    }


class Lives(RuleBasedStateMachine):
    life = results = None

    @initialize(table=tables())
    def begin(self, table):
        self.life = Life(table, Path(tempfile.mkdtemp(), "s.zarr"))

    @rule(reports=st.integers(0, 3))
    def interrupt(self, reports):
        self.life.interrupt(reports)

    @rule()
    def run(self):
        self.results = self.life.finish()

    @rule(width=st.integers(1, 100), axis=st.sampled_from(["trials", "widths", *SWEEPS]))
    def extend(self, width, axis):
        table = self.life.table
        if axis in SWEEPS and isinstance(table["sweep"], list):
            table["sweep"] = ENTRIES[: len(table["sweep"]) + 1]
        elif axis in table["sweep"]:
            table["sweep"][axis] = SWEEPS[axis][: len(table["sweep"][axis]) + 1]
        elif axis == "trials":
            table["trials"] += 1
        else:
            table["widths"] = [*table["widths"], width]

    @precondition(lambda self: self.results is not None)
    @rule(random=st.randoms(use_true_random=False))
    def export(self, random):
        self.life.export(self.results, random.choice)

    def teardown(self):
        if self.life:
            self.life.export(self.life.finish(), max)
            shutil.rmtree(self.life.store.parent)


TestLives = Lives.TestCase
TestLives.settings = settings(max_examples=6, stateful_step_count=6)


@pytest.mark.slow
def test_many_more_lives():
    run_state_machine_as_test(Lives, settings=settings(max_examples=30, stateful_step_count=6))


@pytest.mark.parametrize("path", sorted(plain.WORKFLOWS.glob("*.toml")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_every_ready_workflow_is_interrupted_rerun_extended_and_exported(path, tmp_path):
    table = ridgemc.Workflow.load(path).resolved()
    table |= {"trials": 2, "widths": table["widths"][:3]}
    if "target" in table:
        table["target"]["tolerance"] = 0.3
    if "certify" in table:
        table["certify_cells"] = 20
    life = Life(table, tmp_path / "s.zarr", plain.WORKFLOWS)
    life.interrupt(1)
    ridgemc.run(life.workflow, life.store)
    ridgemc.run(life.workflow, life.store)
    table |= {"trials": 3, "widths": [*table["widths"], 100]}
    life.interrupt(1)
    results = life.finish()
    swept = ["case"] if isinstance(table["sweep"], list) else table["sweep"]
    assert set(map(dimension_name, swept)) < set(results.dims)
    life.export(results, max)
