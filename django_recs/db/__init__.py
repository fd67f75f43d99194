"""Bulk reads and writes, limits on waiting for locks, and all SQL that differs by database."""
