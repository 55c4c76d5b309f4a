"""The coordinator: the platform's server, which runs rounds, publishes models and campaigns, and keeps the accounts.

It is built in layers, and each imports only those below it. `make lint` checks that.

    services/    the gRPC edge, which turns messages into calls and back
    jobs/        the work that needs no caller, and when each part of it is due
    workflows/   every change to what is stored, each as one named transaction
    store/       all SQL
    rules/       pure functions on frozen dataclasses, with no SQL, protobuf or clock
"""
