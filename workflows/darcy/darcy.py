"""The solution map of −(exp(g / 2) u′)′ = 1 on (0, 1), with u(0) = u(1) = 0."""

import numpy as np


def pressure(g):
    """From g at the midpoints of equal cells to u there, with one function in each row."""
    nodes = g.shape[1]
    t, resistance = (np.arange(nodes) + 0.5) / nodes, np.exp(-g / 2)
    # The flux is t − still, and u(1) = 0 fixes the point where it is still.
    still = (resistance @ t / resistance.sum(axis=1))[:, None]
    rises = (still - t) * resistance / nodes
    return rises.cumsum(axis=1) - rises / 2
