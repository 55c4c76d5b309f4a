"""Times in the reader's own zone, which a page's script names in a cookie."""

from datetime import datetime
from functools import cache
from urllib.parse import unquote
from zoneinfo import ZoneInfo, available_timezones

from flask import request
from google.protobuf.timestamp_pb2 import Timestamp

Moment = Timestamp | float


@cache
def zone_names() -> tuple[str, ...]:
    return tuple(sorted(available_timezones() - {"localtime", "Factory"}))


def own_zone() -> ZoneInfo:
    name = unquote(request.cookies.get("zone", ""))
    return ZoneInfo(name if name in zone_names() else "UTC")


def local(moment: Moment, zone: ZoneInfo) -> datetime:
    seconds = moment.seconds if isinstance(moment, Timestamp) else moment
    return datetime.fromtimestamp(seconds, zone)


def wall(moment: Moment, zone: ZoneInfo) -> datetime:
    """Return what a clock in the zone shows, to the minute."""
    return local(moment, zone).replace(tzinfo=None, second=0, fold=0)


def day(moment: Moment) -> str:
    found = local(moment, own_zone())
    return f"{found.day} {found:%b %Y}"


def minute(moment: Moment) -> str:
    return f"{day(moment)}, {local(moment, own_zone()):%H:%M %Z}"


def seconds_of(shown: datetime, zone: ZoneInfo) -> int:
    """Return the moment that a clock in the zone shows, or raise ValueError. Of a repeated hour, the first."""
    if not 1970 < shown.year < 9999:
        raise ValueError("Enter a year between 1971 and 9998.")
    seconds = int(shown.replace(tzinfo=zone).timestamp())
    if local(seconds, zone).replace(tzinfo=None) != shown:
        raise ValueError(f"Clocks in {zone.key} skip this time, as they go forward that day.")
    return seconds
