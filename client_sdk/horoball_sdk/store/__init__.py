"""The phone's one SQLite file: its connection, its migrations and the statements about each table."""
