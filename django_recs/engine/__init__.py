"""The maths: arrays in, arrays out. Nothing here knows Django or a shop's keys.

Each folder imports only those before it: ``data``, ``embeddings``, ``features``, ``strategies``,
``ranking``, ``training``, ``evaluation``. The last two run in the background, and load SciPy.
"""
