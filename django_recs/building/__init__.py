"""Turns purchases into a build, and publishes it."""
