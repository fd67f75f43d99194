"""Answers one request for a list: read, rank, then filter by what the shop may show."""
