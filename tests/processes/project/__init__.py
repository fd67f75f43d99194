"""The test shop as a project that real web servers, workers and commands run."""
