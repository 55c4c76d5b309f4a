"""Relations between categories, and between attribute values: choosing which to measure, and keeping the results."""
