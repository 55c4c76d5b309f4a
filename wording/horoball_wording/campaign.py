"""Campaigns, their forecasts and their results in words."""

from collections.abc import Callable, Iterator

from horoball.clock import in_words
from horoball.text import listed
from horoball.v1 import campaign_pb2 as pb
from horoball.v1.catalog_pb2 import FrequencyCap
from horoball.v1.marketer_pb2 import GetResultsResponse

FIGURES = {
    "reached": "People reached",
    "shown": "Offers shown",
    "accepted": "Accepted",
    "dismissed": "Dismissed",
    "acceptance_rate": "Acceptance rate",
    "spend_minor": "Spend",
}
DELIVERY = "Online while it runs, and so shown it if the budget allows"
NO_REACH = "not known yet, or too small to state"
NO_RESULTS = "No results have been released yet."
RAN_OUT = "Some phones had no privacy budget left to report with, so the true figures may be higher."


def cap(frequency: FrequencyCap) -> str:
    return f"{frequency.views} per person{' per day' if frequency.daily else ''}"


def pacing(campaign: pb.Campaign) -> str:
    return f"delivered to {campaign.delivery_probability:.0%} of the audience"


def schedule(forecast: pb.Forecast, day: Callable[[float], str] = lambda at: in_words(at)[:10]) -> str:
    *earlier, last = (day(moment.seconds) for moment in forecast.release_times)
    return f"Results will come on {listed(earlier, 'and')}, and it will be billed by {last}."


def noise(forecast: pb.Forecast) -> str:
    acceptances, views = f"{forecast.margin:,.0f}", f"{forecast.view_margin:,.0f}"
    return f"Noise will leave acceptances within {acceptances} people, and views within {views} (95%)."


def heard_from(response: GetResultsResponse) -> str:
    return f"Heard from {response.share_heard:.0%} of the phones that held it. The total projects the rest."


def spans(response: GetResultsResponse) -> Iterator[tuple[str, pb.Results]]:
    for number, results in enumerate(response.periods, 1):
        yield f"period {number}", results
    if response.HasField("total"):
        yield "total", response.total
