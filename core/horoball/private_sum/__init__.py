"""The one way that anything is learned from phones: a noisy sum, opened by two servers together."""
