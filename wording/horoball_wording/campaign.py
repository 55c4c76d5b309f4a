"""Campaigns in words: their states, their forecasts and their results."""

from collections.abc import Iterator
from datetime import UTC, datetime

from horoball.text import listed
from horoball_marketer import (
    Campaign,
    CampaignResults,
    CampaignState,
    Forecast,
    FrequencyCap,
    Period,
    ReviewState,
)
from horoball_wording import figures, times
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
NO_RESULTS = "No results have been released yet."
TAKEDOWN = "Phones withdraw its offer at their next sync, from wallets too."
RAN_OUT = "Some phones had no privacy budget left to report with, so the true figures may be higher."


def state(campaign: Campaign) -> str:
    """Return the word that people read for a campaign's state.

    Two words say more than the protocol's state does: "taken down" for a campaign that the operator ended,
    and "scheduled" for an active one whose start is still to come.
    """
    if campaign.review.state == ReviewState.TAKEN_DOWN:
        return "taken down"
    if campaign.state == CampaignState.ACTIVE and campaign.start_time > datetime.now(UTC):
        return "scheduled"
    return campaign.state.replace("_", " ")


def end(campaign: Campaign) -> datetime:
    """Return when a campaign ends, or when it really did if it was ended early."""
    return campaign.stop_time or campaign.end_time


def cap(frequency: FrequencyCap) -> str:
    """Describe how often one person may be shown a campaign."""
    return f"{frequency.views} per person{' per day' if frequency.daily else ''}"


def pacing(campaign: Campaign) -> str:
    """Describe the share of a campaign's audience that pacing now lets see it."""
    return f"delivered to {campaign.delivery_probability:.0%} of the audience"


def schedule(forecast: Forecast) -> str:
    """Say when a campaign's results should come, and when it should settle."""
    *earlier, last = map(times.day, forecast.release_times)
    final = f"Final results will come by {last}. Acceptances are then billed, or carried if too few to tell."
    if not earlier:
        return final
    if len(set(earlier)) < len(earlier):  # Several come on one day, as in `horoball dev`.
        return f"Results will start to come at {times.minute(forecast.release_times[0])}. {final}"
    return f"Results will come on {listed(earlier, 'and')}. {final}"


def noise(forecast: Forecast) -> str:
    """Say how far privacy noise may move a campaign's final counts."""
    return (
        f"If it runs to its end, noise may move the count of acceptances by up to {forecast.margin:,.0f}, "
        f"and of views by up to {forecast.view_margin:,.0f} (95%)."
    )


def warnings(forecast: Forecast) -> list[str]:
    """Return all that a forecast warns of: what its audience leaves out, its market, and its experiment."""
    dropped = [f"Left out as sensitive: {path}" for path in forecast.dropped_categories]
    of_experiment = forecast.experiment.warnings if forecast.experiment else ()
    return [*dropped, *forecast.warnings, *of_experiment]


def spend(campaign: Campaign, currency: Currency) -> figures.Stated:
    """State a campaign's spend: what was billed and carried once it has settled, and until then an estimate."""
    if campaign.billed_minor is None:
        return stated(campaign.total, "spend_minor", currency)
    note = "billed"
    if campaign.carried_minor is not None:
        note = f"billed, and {currency.write(campaign.carried_minor)} carried"
    return figures.Stated(currency.write(campaign.billed_minor), note)


def heard_from(found: CampaignResults) -> str:
    """Say what share of the phones that held a campaign have reported on it."""
    return f"Heard from {found.share_heard:.0%} of the phones that held it. The total projects the rest."


def spans(found: CampaignResults) -> Iterator[tuple[str, Period]]:
    """Yield each period of a campaign's results, and then their total, with a label for each."""
    for number, results in enumerate(found.periods, 1):
        yield f"period {number}", results
    if found.total:
        yield "total", found.total


def stated(results: object, field: str, currency: Currency) -> figures.Stated:
    """State one figure of a campaign's or an arm's results. The field's name tells money, rates and counts apart."""
    figure = getattr(results, field)
    if field.endswith("_minor"):
        return figures.count(figure, currency.write)
    if field.endswith("rate"):
        return figures.count(figure, "{:.1%}".format)
    return figures.count(figure)
