"""The simulator's evaluations of ranking, audiences, bills and verdicts, in one process and without the network."""
