"""Keeps ``Purchase`` equal to the shop's order lines."""
