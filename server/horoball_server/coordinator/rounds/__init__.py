"""The coordinator's part in the private sum. Nothing here knows one task from another."""
