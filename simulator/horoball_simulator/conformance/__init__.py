"""`horoball dev --check`: a test of a port of the SDK, from outside. docs/protocol/check.md is its guide.

This package opens single reports. It does so with keys that it makes in memory for one run, and reads no deployment.
"""
