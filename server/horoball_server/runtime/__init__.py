"""The machinery that both servers run on: gRPC, the database, settings, background jobs and processes.

Nothing in this package knows about rounds, models or campaigns, apart from the names of a few metrics.
"""
