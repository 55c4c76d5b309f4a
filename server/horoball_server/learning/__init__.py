"""Learning from released sums: the plan of rounds, the item model, the synthetic people and their relations."""
