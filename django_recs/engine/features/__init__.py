"""The numbers that describe a candidate for a caller, and how candidates are found."""
