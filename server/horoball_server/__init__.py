"""The coordinator and the helper."""
