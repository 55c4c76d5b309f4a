"""Times in the reader's own time zone, which a page's script names in a cookie."""

from datetime import UTC, datetime
from functools import cache
from urllib.parse import unquote
from zoneinfo import ZoneInfo, available_timezones

from flask import request
from google.protobuf.timestamp_pb2 import Timestamp

Moment = datetime | Timestamp | float


@cache
def zone_names() -> tuple[str, ...]:
    """Return the name of every time zone that a person can choose."""
    return tuple(sorted(available_timezones() - {"localtime", "Factory"}))


def own_zone() -> ZoneInfo:
    """Return the time zone of the browser that made the request, or UTC if it has named none."""
    name = unquote(request.cookies.get("zone", ""))
    return ZoneInfo(name if name in zone_names() else "UTC")


def local(moment: Moment, zone: ZoneInfo) -> datetime:
    """Return a moment as a datetime in a time zone."""
    if isinstance(moment, datetime):
        return moment.astimezone(zone)
    seconds = moment.seconds if isinstance(moment, Timestamp) else moment
    return datetime.fromtimestamp(seconds, zone)


def wall(moment: Moment, zone: ZoneInfo) -> datetime:
    """Return what a clock in a time zone shows at a moment, to the minute."""
    return local(moment, zone).replace(tzinfo=None, second=0, fold=0)


def day(moment: Moment, zone: ZoneInfo | None = None) -> str:
    """Write a moment's date, such as "3 May 2027", by default in the reader's time zone."""
    found = local(moment, zone or own_zone())
    return f"{found.day} {found:%b %Y}"


def minute(moment: Moment, zone: ZoneInfo | None = None) -> str:
    """Write a moment's date and time, such as "3 May 2027, 14:05 CEST", by default in the reader's time zone."""
    return f"{day(moment, zone)}, {local(moment, zone or own_zone()):%H:%M %Z}"


def moment_of(shown: datetime, zone: ZoneInfo) -> datetime:
    """Return the moment at which a clock in a time zone shows `shown`, or raise ValueError if it never does.

    In an hour that the clocks repeat, the first occurrence is taken.
    """
    if not 1970 < shown.year < 9999:
        raise ValueError("Enter a year between 1971 and 9998.")
    moment = shown.replace(tzinfo=zone).astimezone(UTC)
    if local(moment, zone).replace(tzinfo=None) != shown:
        raise ValueError(f"Clocks in {zone.key} skip this time, as they go forward that day.")
    return moment
