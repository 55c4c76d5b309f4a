"""Money, times and charts, as pages show them."""
