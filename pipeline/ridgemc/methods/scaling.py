"""Between a problem's own units and those in which neurons are moved."""

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.measures import Measure
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.least_squares import squared_lengths
from ridgemc.targets import coordinates
from ridgemc.targets.model import Model, Samples


class Scaling:
    """Scaled outputs have the plain norm, and errors there are in units of `unit`."""

    def __init__(self, rows: Samples, measure: Measure) -> None:
        if measure.has_inner_bias:
            inputs = coordinates.of_inputs(rows.x, measure.inputs)
        else:  # the origin must stay where it is
            inputs = coordinates.of_inputs(np.vstack([rows.x, -rows.x]), measure.inputs)
            inputs = inputs._replace(centre=0 * inputs.centre)
        self._inputs = inputs
        weights = measure.outputs.weights
        self._roots = 1.0 if weights is None else np.sqrt(weights)
        varying = (rows.y - rows.y.mean(axis=0) * (measure.bias is not None)) * self._roots
        largest = float(abs(varying).max()) or 1.0
        self.unit = largest * float(np.sqrt(squared_lengths(varying / largest).mean())) or 1.0
        if np.count_nonzero(inputs.matrix) == inputs.matrix.shape[1]:  # each column is only scaled
            self._back = np.divide(
                1, inputs.matrix, np.zeros_like(inputs.matrix), where=inputs.matrix != 0
            )
        else:
            x = rows.x[:4096]
            self._back = np.linalg.lstsq(inputs.of(x), x - inputs.centre)[0].T

    def samples(self, rows: Samples) -> Samples:
        return Samples(self._inputs.of(rows.x), rows.y * (self._roots / self.unit))

    def places(self, neurons: Neurons) -> Array:
        a, c, _ = neurons
        return np.column_stack([a @ self._back, c + a @ self._inputs.centre])

    def network(self, model: Model) -> tuple[Neurons, Array]:
        a, factors = model.atoms.a @ self._inputs.matrix.T, self.unit / self._roots
        neurons = Neurons(a, model.atoms.c - a @ self._inputs.centre, model.atoms.v * factors)
        return neurons, model.bias * factors
