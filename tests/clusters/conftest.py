import pytest

from live_runs import Watched


@pytest.fixture
def study(tmp_path, monkeypatch):
    """With jobs enough for a cluster, whose tasks are longer than those of threads."""
    monkeypatch.chdir(tmp_path)
    return Watched(tmp_path / "study", trials=1000)


@pytest.fixture(scope="session", autouse=True)
def _own_dask_settings(tmp_path_factory):
    """dask-jobqueue writes a file of settings there when it is imported."""
    import dask.config

    with pytest.MonkeyPatch.context() as patch:
        folder = str(tmp_path_factory.mktemp("dask"))
        patch.setenv("DASK_CONFIG", folder)
        patch.setattr(dask.config, "PATH", folder)
        yield
