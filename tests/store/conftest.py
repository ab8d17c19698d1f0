import pytest

from live_runs import Watched


@pytest.fixture
def study(tmp_path):
    return Watched(tmp_path / "study")
