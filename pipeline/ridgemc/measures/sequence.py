"""The endless sequence of neurons of each trial, any block of which any worker can draw."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from ridgemc.common.arrays import power_of_two_below
from ridgemc.errors import InputError, suggestion
from ridgemc.measures.base import Measure
from ridgemc.networks.activations import ActivationLike, as_activation
from ridgemc.networks.blas import serial_blas
from ridgemc.networks.network import Network
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling import SAMPLERS, Source
from ridgemc.sampling.streams import Purpose, Stream

MAX_WIDTH = 2**30
MAX_HELD_WEIGHTS = 2**29  # of a network that must be in memory as a whole


@dataclass(frozen=True)
class Sequences:
    """A network of width N is the first N neurons of its trial."""

    measure: Measure
    sampler: type[Source]
    stream: Stream

    @cached_property
    def block_size(self) -> int:
        """About 2 MiB of weights. Streams are addressed by block, so seeds depend on this."""
        measure = self.measure
        dim = measure.inputs.dim if measure.projection is None else measure.projection.shape[1]
        return max(64, power_of_two_below(2**18 / (dim + measure.outputs.dim), at_most=2**13))

    def source(self, trial: int, start: int, stop: int) -> Source:
        """The random numbers of the block at `start`, cut short at `stop`."""
        count = min(self.block_size, stop - start)
        return self.sampler(self.stream.child(trial), start, count)

    def blocks(self, trial: int, width: int) -> Iterator[Neurons]:
        for start in range(0, width, self.block_size):
            yield self.measure.draw(self.source(trial, start, width))

    def first(self, trial: int, width: int) -> Neurons:
        """The first neurons of a trial, with their weights w."""
        check_held(self.measure, width)
        return Neurons(*map(np.concatenate, zip(*self.blocks(trial, width), strict=True)))

    def network(self, trial: int, width: int) -> Neurons:
        a, c, w = self.first(trial, width)
        return Neurons(a, c, w / width)


def check_held(measure: Measure, width: int) -> None:
    per_neuron = measure.inputs.dim + measure.outputs.dim
    if width * per_neuron > MAX_HELD_WEIGHTS:
        raise InputError(
            f"a network of width {width:,} has too many weights to hold in memory; "
            f"lower the width to {MAX_HELD_WEIGHTS // per_neuron:,}"
        )


def sample(
    measure: Measure,
    width: int,
    activation: ActivationLike | None = None,
    seed: int = 0,
    sampler: str = "iid",
) -> Network:
    """A network of `width` neurons whose mean over seeds is the measure's integral network."""
    if not isinstance(measure, Measure):
        fix = "; ridgemc.represent makes one from a function" * callable(measure)
        raise InputError(f"measure must be a ridgemc.Measure, not {measure!r:.60}{fix}")
    if (activation := activation or measure.activation) is None:
        raise InputError("activation: is missing")
    for name, value, least in (("width", width, 1), ("seed", seed, 0)):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if sampler not in SAMPLERS:
        raise InputError(f"unknown sampler {sampler!r}; {suggestion(sampler, SAMPLERS)}")
    measure = measure.under(as_activation(activation))
    measure.check(as_activation(activation))
    drawn = measure if SAMPLERS[sampler].is_independent else measure.for_qmc()
    sequences = Sequences(drawn, SAMPLERS[sampler], Stream(seed, (Purpose.NEURONS,)))
    with serial_blas():
        neurons = sequences.network(0, width)
    return Network.of(measure.layer(neurons), activation)
