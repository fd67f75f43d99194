"""What concerns one HTTP request: who is calling, what it remembers, and who may cache it."""
