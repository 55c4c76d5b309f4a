"""The web console. It is a client of the gRPC services, and stores nothing but its sign-ins, in memory."""
