"""The purchase histories of synthetic people: a small model, its fit to a released sum, and the drawing of them."""
