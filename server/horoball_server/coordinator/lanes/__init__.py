"""The lanes of rounds. Each scheduler decides when its next round opens, and what becomes of the sum."""
