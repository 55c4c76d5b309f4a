"""Which categories, and which values of attributes, go together: what to measure next, and what the sums have shown."""
