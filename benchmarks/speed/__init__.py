"""Speed, beside the peer pipeline, on the demo shop's tables."""
