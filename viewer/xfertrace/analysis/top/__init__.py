"""The rates of a running job, from excerpts of its traces."""
