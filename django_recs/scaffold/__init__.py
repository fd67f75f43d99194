"""Guesses a Shop class from the installed models, for ``recs_init``."""
