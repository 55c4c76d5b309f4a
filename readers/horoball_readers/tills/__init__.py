"""Reading a till's export: a table with a line for each item that a shop sold."""

from horoball_readers.tills.export import TillExport, read_till

__all__ = ["TillExport", "read_till"]
