"""Interests from files that a person already has: Facebook and Instagram downloads, and plain CSV."""

from horoball_sdk.imports.entries import Entry, Matched, Matches, Source, Unmatched, match_entries
from horoball_sdk.imports.exports import read_export

__all__ = ["Entry", "Matched", "Matches", "Source", "Unmatched", "match_entries", "read_export"]
