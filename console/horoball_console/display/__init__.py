"""Charts, results, tables and times, as the console's pages show them."""
