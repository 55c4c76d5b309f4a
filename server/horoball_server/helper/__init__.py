"""The second organisation's server, which makes sure that only noisy sums can be opened."""
