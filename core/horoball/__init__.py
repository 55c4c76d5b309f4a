"""What phones and servers must agree on: the taxonomy, the geometry, the private sum and its tasks."""
