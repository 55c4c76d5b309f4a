"""What the coordinator learns from released sums."""
