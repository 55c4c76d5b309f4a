"""The private sum, through which everything is learned from phones: a noisy sum that two servers open together."""
