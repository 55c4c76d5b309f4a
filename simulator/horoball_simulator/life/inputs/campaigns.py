"""The campaigns of a life, one JSON object to a line."""

import json
from dataclasses import dataclass
from pathlib import Path

from horoball import limits
from horoball.errors import InvalidError
from horoball.offers.audience import Audience
from horoball.offers.creative import Creative
from horoball_readers.audiences import parse_audience
from horoball_readers.documents import LOG, Report, bad_file, locate, quote
from horoball_readers.json_documents import read_documents
from horoball_simulator.life.inputs.cells import MAX_DAY

_KEYS = ("title", "audience", "size", "start_day", "days", "price_minor", "budget_minor", "accept_rate")
_WHOLE_RANGES = {
    "size": (0, limits.MAX_AUDIENCE_SIZE),
    "start_day": (0, MAX_DAY),
    "days": (1, limits.MAX_CAMPAIGN_DAYS),
    "price_minor": (0, limits.MAX_MONEY_MINOR),
    "budget_minor": (0, limits.MAX_MONEY_MINOR),
}


@dataclass(frozen=True, kw_only=True)
class PlannedCampaign:
    title: str
    audience: Audience
    start_day: int
    days: int
    price_minor: int
    budget_minor: int
    accept_rate: float
    """The chance that a person who sees the offer accepts it."""
    size: int = 0
    """Zero means the audience as stated."""
    source: str = "a planned campaign"
    """Its file and line, for messages."""

    @property
    def end_day(self) -> int:
        """The first day on which it is no longer shown."""
        return self.start_day + self.days


def read_campaigns(path: Path, report: Report = LOG) -> tuple[PlannedCampaign, ...]:
    campaigns = tuple(_campaign(path, place, document) for place, document in read_documents(path, report))
    if not campaigns:
        raise bad_file(path, None, "it holds no campaign.")
    return campaigns


def _campaign(path: Path, place: int | str, document: object) -> PlannedCampaign:
    if not isinstance(document, dict):
        raise bad_file(path, place, f"a campaign must be an object with {', '.join(_KEYS)}.")
    if unknown := [key for key in document if key not in _KEYS]:
        cause = f"a campaign has the unknown key {quote(unknown[0])}. Its keys: {', '.join(_KEYS)}."
        raise bad_file(path, place, cause)
    stated = {"size": 0} | {key: value for key, value in document.items() if value is not None}
    if missing := [key for key in _KEYS if key not in stated]:
        raise bad_file(path, place, f"the campaign lacks {', '.join(missing)}.")

    def refusal(key: str, wanted: str) -> InvalidError:
        return bad_file(path, place, f"{key} must be {wanted}, not {quote(json.dumps(stated[key]))}.")

    for key, (least, most) in _WHOLE_RANGES.items():
        if not _is_between(stated[key], least, most) or stated[key] % 1:
            raise refusal(key, f"a whole number from {least} to {most:,}")
    if not _is_between(stated["accept_rate"], 0, 1):
        raise refusal("accept_rate", "a number from 0 to 1")
    if not isinstance(title := document["title"], str):
        raise refusal("title", "text")
    try:
        Creative(title).check_as_new()
    except InvalidError as error:
        raise bad_file(path, place, str(error).removeprefix("creative.")) from None
    return PlannedCampaign(
        title=title,
        audience=parse_audience(path, place, stated["audience"]),
        accept_rate=stated["accept_rate"],
        source=locate(path, place),
        **{key: int(stated[key]) for key in _WHOLE_RANGES},
    )


def _is_between(value: object, least: int, most: int) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and least <= value <= most
