import subprocess
import sys
import threading

import pytest
from hypothesis import HealthCheck, settings

from ridgemc.methods import METHODS
from ridgemc.metrics import METRICS
from ridgemc.sampling import SAMPLERS

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def command(tmp_path):
    """Run `ridgemc` as a process of its own, in the test's folder."""

    def run(*arguments, status=0, **keywords):
        line = [sys.executable, "-m", "ridgemc", *map(str, arguments)]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, **keywords)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def registries():
    """Restored afterwards."""
    before = [(each, dict(each)) for each in (METHODS, METRICS, SAMPLERS)]
    yield
    for registry, contents in before:
        registry.clear()
        registry.update(contents)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each activation compiles its own kernels, so quick tests take these in one file only."""
    rarer = ("gelu_tanh", "silu", "softplus", "erf", "relu2")
    for item in items:
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        is_rare = any(isinstance(each, str) and each in rarer for each in values)
        if is_rare and item.path.name != "test_activations.py":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _no_tasks_left_running():
    """A run that fails does not wait for its other tasks, which would disturb the next test."""
    yield
    for thread in threading.enumerate():
        if thread.name.startswith("ridgemc-worker"):
            thread.join(60)
