"""Relations between categories, and between attribute values: measuring them, and putting them into the people."""
