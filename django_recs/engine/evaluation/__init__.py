"""Measures lists against what the shop's customers really bought next."""
