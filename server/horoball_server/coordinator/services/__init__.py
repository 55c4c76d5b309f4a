"""The coordinator's gRPC edge. A service reads from the store or calls a workflow, and answers with a message."""
