"""Importing interests from files that a person already has.

`read_export` reads a download from Meta, X, LinkedIn or Spotify, or a plain table. `match_interests` then finds the
category of each name in it.
"""

from horoball_sdk.imports.exports import read_by_source, read_export
from horoball_sdk.imports.name_matching import ImportedInterest, match_interests
from horoball_sdk.matches import Matched, Matches, Source, Unmatched

__all__ = [
    "ImportedInterest",
    "Matched",
    "Matches",
    "Source",
    "Unmatched",
    "match_interests",
    "read_by_source",
    "read_export",
]
