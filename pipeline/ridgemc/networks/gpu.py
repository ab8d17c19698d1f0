"""PyTorch as the array library of `Tiles`, with a card for each thread."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from types import SimpleNamespace
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError, require_extra
from ridgemc.networks.activations import Activation
from ridgemc.networks.blas import SharedSetting
from ridgemc.networks.tiles import OnNumPy

first_card = 0  # of this process; worker processes that share a machine are given different ones
_turns = count()
_thread = threading.local()


def card_count() -> int:
    require_extra("gpu", "torch")
    import torch

    if not torch.cuda.is_available():
        raise InputError('PyTorch sees no CUDA card here; use device = "cpu"')
    return int(torch.cuda.device_count())


def card() -> str:
    """This thread's card. Threads take the visible cards in turn."""
    if not hasattr(_thread, "turn"):
        _thread.turn = next(_turns)
    return f"cuda:{(first_card + _thread.turn) % card_count()}"


@SharedSetting
@contextmanager
def _without_tf32() -> Iterator[None]:
    """TF32 keeps 10 bits of a float32's 23, which would put a floor under every curve."""
    import torch

    products = torch.backends.cuda.matmul
    before, products.fp32_precision = products.fp32_precision, "ieee"
    try:
        yield
    finally:
        products.fp32_precision = before


def torch_functions() -> SimpleNamespace:
    """What an activation's formula calls."""
    import torch

    return SimpleNamespace(
        maximum=torch.clamp_min,
        minimum=torch.clamp_max,
        tanh=torch.tanh,
        cos=torch.cos,
        sin=torch.sin,
        log1p=torch.log1p,
        erf=torch.erf,
        bell=lambda square: (square * -0.5).exp_(),
        expit=torch.sigmoid,
        normal_tail=lambda t: (t * 0.5**0.5).erfc_().mul_(0.5),
    )


class OnTorch:
    tile = (8192, 2048)  # large enough to hide the launch of each operation

    def __init__(self, device: str) -> None:
        import torch

        self._torch, self._device = torch, device
        self._functions = torch_functions()

    def put(self, array: Array) -> Any:
        return self._torch.tensor(array, device=self._device)

    def get(self, array: Any) -> Array:
        return np.asarray(array.cpu().numpy())

    def double(self, array: Any) -> Any:
        return array.double()

    def activate(self, activation: Activation, u: Any) -> tuple[Any, ...]:
        if activation.formula:
            return activation.formula(self._functions, u)
        # A user's NumPy function can run only on the host.
        return tuple(
            self.put(part).to(u.dtype) for part in OnNumPy().activate(activation, self.get(u))
        )

    def settings(self) -> AbstractContextManager[object]:
        return _without_tf32()
