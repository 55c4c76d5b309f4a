"""The coordinator's background work: which workflows run without a caller, and when."""
