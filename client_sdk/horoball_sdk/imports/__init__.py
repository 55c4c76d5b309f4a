"""Interests from files that a person already has: downloads from Meta, X, LinkedIn and Spotify, and plain tables."""

from horoball_sdk.imports.entries import Entry, Matched, Matches, Source, Unmatched, match_entries
from horoball_sdk.imports.exports import read_export

__all__ = ["Entry", "Matched", "Matches", "Source", "Unmatched", "match_entries", "read_export"]
