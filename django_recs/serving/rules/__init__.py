"""The merchant's rules, applied to each list as it is served."""
