"""Turns a query into an ordered list with reasons. It runs in requests, so loads no SciPy."""
