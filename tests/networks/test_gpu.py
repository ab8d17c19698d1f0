"""The PyTorch path. Without a card it runs on CPU tensors, which checks all but CUDA itself."""

import numpy as np
import pytest

import plain
import ridgemc
import zoo
from ridgemc.networks import gpu
from ridgemc.study import plan as planning

pytestmark = pytest.mark.slow


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def products(torch, monkeypatch):
    """The TF32 setting under which each tile was evaluated."""
    seen, activate = [], gpu.OnTorch.activate

    def recording(*arguments):
        seen.append(torch.backends.cuda.matmul.fp32_precision)
        return activate(*arguments)

    monkeypatch.setattr(gpu.OnTorch, "activate", recording)
    if not torch.cuda.is_available():
        monkeypatch.setattr(gpu, "card", lambda: "cpu")
        for module in (gpu, planning):
            monkeypatch.setattr(module, "card_count", lambda: 1)
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    yield seen
    matmul.fp32_precision = before


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("activation", [*plain.BETA, np.sinc])
def test_pytorch_agrees_with_the_kernels(torch, products, activation, precision):
    keys = {"activation": activation, "precision": precision, "widths": [1, 7, 2048, 5000]}
    sweep = {"device": ["cpu", "cuda"]}
    results = ridgemc.run(zoo.workflow("complex vector atoms", sweep=sweep, **keys))
    tolerance = 1000 * results.rounding_error.max().item()
    for name in ("sup_error", "l2_error"):
        np.testing.assert_allclose(*results[name], rtol=0, atol=tolerance)
    assert set(products) == {"ieee"}
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"


def test_an_absent_card_is_a_clear_error(torch, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ridgemc.InputError, match="device: PyTorch sees no CUDA card"):
        ridgemc.run(zoo.workflow("gaussian", device="cuda"), tmp_path / "s")
    assert not (tmp_path / "s").exists()
