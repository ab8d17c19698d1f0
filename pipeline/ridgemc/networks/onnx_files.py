"""A network as an ONNX graph, which its activation's formula writes as it runs."""

from __future__ import annotations

from functools import partialmethod
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from onnx import helper, numpy_helper

from ridgemc.networks.activations import Formula
from ridgemc.networks.kernels.elementary import tail_over_bell
from ridgemc.networks.layer import Layer

_OPSET, _IR_VERSION = 17, 8  # which runtimes have read since 2022


class _Tensor:
    """Each operation on it appends a node."""

    def __init__(self, name: str, graph: Any, dtype: np.dtype[Any]) -> None:
        self.name, self._graph, self.dtype = name, graph, dtype

    def filled(self, value: Any) -> _Tensor:
        if isinstance(value, _Tensor):
            return value
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, self.dtype), name))
        return _Tensor(name, self._graph, self.dtype)

    def apply(self, operator: str, *others: Any) -> _Tensor:
        inputs = [self.name, *(self.filled(each).name for each in others)]
        name = f"{operator}{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name]))
        return _Tensor(name, self._graph, self.dtype)

    __add__, __sub__ = partialmethod(apply, "Add"), partialmethod(apply, "Sub")
    __mul__, __truediv__ = partialmethod(apply, "Mul"), partialmethod(apply, "Div")
    __abs__ = partialmethod(apply, "Abs")

    def limited(self, comparison: str, limit: float) -> _Tensor:
        return self.apply("Max" if comparison == "<" else "Min", limit)

    def in_step(self) -> _Tensor:
        return self


def _bell(square: Any) -> Any:
    return (square * -0.5).apply("Exp")


def _normal_tail(t: Any) -> Any:
    """onnxruntime has no Erf in double precision."""
    return tail_over_bell(t) * _bell(t * t)


_FUNCTIONS = SimpleNamespace(
    maximum=lambda u, floor: u.limited("<", floor),
    minimum=lambda u, ceiling: u.limited(">", ceiling),
    tanh=lambda u: u.apply("Tanh"),
    cos=lambda u: u.apply("Cos"),
    expit=lambda u: u.apply("Sigmoid"),
    log1p=lambda u: (u + 1).apply("Log"),
    erf=lambda u: (_normal_tail(abs(u) * 2**0.5) * -2 + 1) * u.apply("Sign"),
    bell=_bell,
    normal_tail=_normal_tail,
)


def serialized(layer: Layer, formula: Formula) -> bytes:
    """From `x` (rows, d) to `y` (rows) or (rows, m)."""
    kind, opsets = helper.np_dtype_to_tensor_dtype(layer.dtype), [helper.make_opsetid("", _OPSET)]
    x = helper.make_tensor_value_info("x", kind, ["rows", layer.a.shape[1]])
    y = helper.make_tensor_value_info("y", kind, ["rows", *layer.v.shape[1:]])
    graph = helper.make_graph([], "ridgemc", [x], [y])
    u = cast("Any", _Tensor("x", graph, layer.dtype).apply("MatMul", layer.a.T)) + layer.c
    values = formula(_FUNCTIONS, u)[0].apply("MatMul", layer.v)
    if layer.bias is not None:
        values += layer.bias
    graph.node[-1].output[0] = "y"
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
    return bytes(model.SerializeToString())
