"""Benchmarks. They take a data folder as an argument, and are not part of the wheel."""
