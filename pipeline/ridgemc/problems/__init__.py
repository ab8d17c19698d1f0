"""One case, ready to compute: its measure, inputs and activation."""
