"""The narrowest network within an error: the search over widths, and the check of its result."""
