"""The people that a simulation runs: read from files, invented for load tests, or synthesised from a model."""
