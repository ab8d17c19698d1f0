"""Addressed randomness, the samplers built on it, and the fitting of outer weights."""
