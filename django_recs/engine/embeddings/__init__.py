"""Embedding strategies, behind one interface."""
