"""Least squares, the greedy choice of neurons, and ascent."""
