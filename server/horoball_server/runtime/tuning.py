"""To be deleted, with the calls of `tune_process` in the simulator and the benchmarks."""


def tune_process() -> None:
    """Do nothing. A process now gets `workers.SHARED_HEAP` in its environment."""
