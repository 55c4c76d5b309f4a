"""Tasks: pure functions from public inputs and one phone's data to the vector that it adds to a sum."""
