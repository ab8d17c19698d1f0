"""A network as a PyTorch module."""

from functools import partial
from typing import Any

import torch
from torch import nn

from ridgemc.networks.activations import ACTIVATIONS
from ridgemc.networks.gpu import torch_functions
from ridgemc.networks.layer import Layer

_MODULES = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "gelu": nn.GELU,
    "gelu_tanh": partial(nn.GELU, "tanh"),
    "silu": nn.SiLU,
    "softplus": partial(nn.Softplus, threshold=40),  # the default is 2e-9 off
}


class Formula(nn.Module):  # type: ignore[misc]
    """An activation that PyTorch has no module for."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def forward(self, u: Any) -> Any:
        formula = ACTIVATIONS[self.name].formula
        assert formula is not None
        return formula(torch_functions(), u)[0]


def module(layer: Layer, name: str) -> Any:
    def linear(weight: Any, bias: Any) -> Any:
        made = nn.Linear(*weight.shape[::-1], bias=bias is not None, device="meta")
        made.weight = nn.Parameter(torch.tensor(weight.astype(layer.dtype, order="C")))
        if bias is not None:
            made.bias = nn.Parameter(torch.tensor(bias.astype(layer.dtype).reshape(-1)))
        return made

    activation = _MODULES.get(name, partial(Formula, name))()
    parts = [linear(layer.a, layer.c), activation, linear(layer.neurons.v.T, layer.bias)]
    return nn.Sequential(*parts, *[nn.Flatten(-2)] * (layer.v.ndim == 1))
