"""Segments: the target groups of Han et al. (2023), found among the synthetic people and confirmed by phones."""
