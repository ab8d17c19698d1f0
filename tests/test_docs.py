"""Follow each page of the manual in an empty folder, as its reader would.

A block whose first line is a comment with a file's name becomes that file. Python blocks run in
one namespace. A console block's commands run, and must print what the page shows, where `...`
stands for anything. Blocks marked `sh` need a cluster or an installation, and other tests cover
those.
"""

import doctest
import re
import shlex
from pathlib import Path

import pytest

import ridgemc
from ridgemc import inputs, measures
from ridgemc.clusters import profiles
from ridgemc.methods import METHODS
from ridgemc.metrics import METRICS
from ridgemc.problems.settings import FitSpec
from ridgemc.sampling import SAMPLERS
from ridgemc.store.variables import CASE_VARIABLES
from ridgemc.targets.spec import TargetSpec
from ridgemc.workflow.case import case_model

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LONG = ("README", "analysis", "certificates", "narrowing", "own-measures", "store", "targets")
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, id=p.stem, marks=[pytest.mark.slow] * (p.stem in LONG)) for p in PAGES],
)
def test_the_examples_run(page, tmp_path, monkeypatch, command, registries):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text("utf-8")):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            Path(named[1]).write_text(block, "utf-8")
        elif language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "console":
            for line, shown in re.findall(r"(?m)^\$ ridgemc (.*)\n((?:(?!\$ ).*\n)*)", block):
                printed = command(*shlex.split(line, comments=True)).stdout
                matches = doctest.OutputChecker().check_output(shown or "...", printed, LOOSELY)
                assert matches, f"ridgemc {line} printed:\n{printed}"
        else:
            assert language in ("sh", "text"), block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def keys_of(*tables):
    return {key for table in tables for key in table.model_fields}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        (
            "workflows",
            keys_of(case_model(), FitSpec, *measures.KINDS.values(), *inputs.KINDS.values()),
        ),
        ("workflows", measures.KINDS | inputs.KINDS | METHODS | SAMPLERS),
        ("targets", keys_of(TargetSpec)),
        (
            "clusters",
            keys_of(profiles.BatchProfile, profiles.Scheduler, profiles.Local, profiles.Tls),
        ),
        (
            "store",
            [*CASE_VARIABLES, *(name for each in METRICS.values() for name in each.variables)],
        ),
        ("first-study", ridgemc.__all__),
    ],
)
def test_the_reference_is_complete(page, names):
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    assert not [name for name in names if not re.search(rf"`\[?{name}\b", text)]


def test_the_architecture_names_files_that_exist():
    package, text = (
        ROOT / "pipeline" / "ridgemc",
        (ROOT / "docs" / "architecture.md").read_text("utf-8"),
    )
    files = [
        path.as_posix() for folder in (package, ROOT / "tests") for path in folder.rglob("*.py")
    ]
    named = re.findall(r"`([\w/]+\.py)`", text)
    assert not [name for name in named if not any(file.endswith(f"/{name}") for file in files)]
    assert not [
        each.parent.name
        for each in package.glob("*/__init__.py")
        if f"`{each.parent.name}`" not in text
    ]
