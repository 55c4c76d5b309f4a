"""The web console: a client of the gRPC services that stores nothing but its sign-ins, in memory."""
