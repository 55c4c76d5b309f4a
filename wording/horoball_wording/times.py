"""Times in UTC, as the command line and files give them."""

from datetime import datetime

from horoball.clock import in_words


def minute(moment: datetime) -> str:
    """Write a moment's date and time, such as "2027-05-03 14:05 UTC"."""
    return in_words(moment.timestamp())


def day(moment: datetime) -> str:
    """Write a moment's date, such as "2027-05-03"."""
    return minute(moment).partition(" ")[0]


def iso(moment: datetime) -> str:
    """Write a moment that is in UTC for programs, such as "2027-05-03T14:05:00Z"."""
    return moment.isoformat().replace("+00:00", "Z")
