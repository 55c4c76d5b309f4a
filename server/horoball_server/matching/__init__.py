"""Match, which answers marketers' questions about audiences from the synthetic people alone."""
