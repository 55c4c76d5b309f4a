"""A valid campaign form, as a browser would post it."""

import secrets
from datetime import UTC, datetime, timedelta


def in_days(days):
    return f"{datetime.now(UTC) + timedelta(days):%Y-%m-%dT%H:%M}"


FORM = {
    "audience": '{"all_of": [{"any_of": ["Coffee"]}]}',
    "variants-0-title": "A free cup",
    "end": in_days(20),
    "zone": "UTC",
    "price": "0.40",
    "budget": "1,200",
}


def new_sponsor():
    """Return a name that looks like no other marketer's."""
    return f"Shop {secrets.token_hex(6)}"


def launch(visitor, **fields):
    own = {"request_id": secrets.token_hex(8), "sponsor": new_sponsor()}
    return visitor.post("/campaigns", **FORM | own | fields)
