"""Activations, finite networks, and the kernels that evaluate them."""
