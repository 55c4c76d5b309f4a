"""Measuring how well the item model ranks, in one process and without the network."""
