"""Ranking quality on public data sets, beside the peers."""
