"""From a function, or samples of one, toward a measure."""
