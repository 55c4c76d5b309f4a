"""Campaigns in words: their states, their forecasts and their results."""

import time
from collections.abc import Callable, Iterator

from horoball.clock import in_words
from horoball.text import listed
from horoball.v1 import campaign_pb2 as pb
from horoball.v1.catalog_pb2 import FrequencyCap
from horoball.v1.marketer_pb2 import GetResultsResponse
from horoball_wording import figures
from horoball_wording.money import Currency

FIGURES = {
    "reached": "People reached",
    "shown": "Offers shown",
    "accepted": "Accepted",
    "dismissed": "Dismissed",
    "acceptance_rate": "Acceptance rate",
    "spend_minor": "Spend",
}
"""The label of each figure in a campaign's results, by the name of its field."""
DELIVERY = "Online while it runs, and so shown it if the budget allows"
NO_REACH = "not known yet, or too small to state"
NO_WORDS = "It names what the taxonomy no longer allows."
"""The sentence shown in place of an audience that the coordinator can no longer put into words."""
NO_RESULTS = "No results have been released yet."
AUDIENCE_FIXED = "The audience and its size are fixed, because phones may already hold the campaign."
TAKEDOWN = "Phones withdraw its offer at their next sync, from wallets too."
RAN_OUT = "Some phones had no privacy budget left to report with, so the true figures may be higher."


def state(campaign: pb.Campaign) -> str:
    """Return the word that people read for a campaign's state.

    Two words say more than the protocol's state does: "taken down" for a campaign that the operator ended,
    and "scheduled" for an active one whose start is still to come.
    """
    if campaign.review.state == pb.Review.STATE_TAKEN_DOWN:
        return "taken down"
    if campaign.state == pb.Campaign.STATE_ACTIVE and campaign.start_time.seconds > time.time():
        return "scheduled"
    return figures.state_of(campaign)


def cap(frequency: FrequencyCap) -> str:
    """Describe how often one person may be shown a campaign."""
    return f"{frequency.views} per person{' per day' if frequency.daily else ''}"


def pacing(campaign: pb.Campaign) -> str:
    """Describe the share of a campaign's audience that pacing now lets see it."""
    return f"delivered to {campaign.delivery_probability:.0%} of the audience"


def schedule(forecast: pb.Forecast, day: Callable[[float], str] = lambda at: in_words(at)[:10]) -> str:
    """Say when a campaign's results should come, and when it should settle. `day` writes a time as a date."""
    *earlier, last = (day(moment.seconds) for moment in forecast.release_times)
    results = f"Results will come on {listed(earlier, 'and')}, and it" if earlier else "It"
    return f"{results} will settle by {last}. Its acceptances are then billed, or carried if too few to tell."


def noise(forecast: pb.Forecast) -> str:
    """Say how far privacy noise may move a campaign's final counts."""
    return (
        f"Noise will leave acceptances within {forecast.margin:,.0f} people, "
        f"and views within {forecast.view_margin:,.0f} (95%)."
    )


def warnings(forecast: pb.Forecast) -> list[str]:
    """Return all that a forecast warns of: what its audience leaves out, its market, and its experiment."""
    dropped = [f"Left out as sensitive: {path}" for path in forecast.dropped_categories]
    return [*dropped, *forecast.warnings, *forecast.experiment.warnings]


def spend(campaign: pb.Campaign, currency: Currency) -> figures.Stated:
    """State a campaign's spend: what was billed and carried once it has settled, and until then an estimate."""
    if not campaign.HasField("billed_minor"):
        return stated(campaign.total, "spend_minor", currency)
    note = "billed"
    if campaign.HasField("carried_minor"):
        note = f"billed, and {currency.write(campaign.carried_minor)} carried"
    return figures.Stated(currency.write(campaign.billed_minor), note)


def heard_from(response: GetResultsResponse) -> str:
    """Say what share of the phones that held a campaign have reported on it."""
    return f"Heard from {response.share_heard:.0%} of the phones that held it. The total projects the rest."


def spans(response: GetResultsResponse) -> Iterator[tuple[str, pb.Results]]:
    """Yield each period of a campaign's results, and then their total, with a label for each."""
    for number, results in enumerate(response.periods, 1):
        yield f"period {number}", results
    if response.HasField("total"):
        yield "total", response.total


def stated(results: object, field: str, currency: Currency) -> figures.Stated:
    """State one figure of a campaign's or an arm's results. The field's name tells money, rates and counts apart."""
    figure = getattr(results, field)
    if field.endswith("_minor"):
        return figures.count(figure, currency.write)
    if field.endswith("rate"):
        return figures.count(figure, "{:.1%}".format)
    return figures.count(figure)
