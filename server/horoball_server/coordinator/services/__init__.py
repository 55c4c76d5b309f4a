"""The gRPC edge: each service turns messages into calls on the coordinator, and back."""
