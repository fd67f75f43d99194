"""The maths: arrays in, arrays out. Nothing here knows Django or a shop's keys.

Each folder imports only those before it: ``data``, ``embeddings``, ``features``, ``ranking``,
``training``. The last, like ``evaluation``, loads SciPy.
"""
