"""The answers that a marketer wants first, in everyday words: how a campaign is doing, and whether it worked.

Every figure and verdict comes from the coordinator, and none is worked out here.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from horoball.offers.experiment import HOLDOUT_NAME
from horoball_marketer import Campaign, CampaignResults, Comparison, ExperimentResults, Verdict
from horoball_wording import campaign as words
from horoball_wording import figures
from horoball_wording.money import Currency

FIGURES = {
    "reached": ("People reached", "Saw the offer at least once"),
    "accepted": ("Accepted", "Saved the offer to use it. You pay for these"),
    "spend_minor": ("Amount spent", "Accepted offers times your price"),
    "acceptance_rate": ("Acceptance rate", "Of the people reached"),
    "shown": ("Views", "Including repeat views"),
    "dismissed": ("Dismissed", "Said no thanks"),
}
"""The label and the meaning of each figure in a campaign's results, by the name of its field."""
GROUP_FIGURES = {"entered": "People in the group", "reached": "Saw the offer", "accepted": "Accepted it"}
"""The label of each count of one group of a test, by the name of its field."""
GOAL_FIGURES = {"converted": "Met the goal", "rate": "Share who met it", "revenue_minor": "Revenue"}
"""The label of each figure of one group on one goal, by the name of its field."""
MAIN_GAINS = (
    "extra_conversions",
    "cost_per_extra_conversion_minor",
    "extra_revenue_minor",
    "return_on_spend",
)
"""The fields of a comparison that say what a test was worth."""
STATUSES = ("active", "scheduled", "in review", "rejected", "paused", "ended", "taken down")
"""Every word that `status` gives for a campaign."""
_NOTHING_TO_DO = "There is nothing that you need to do."

When = Callable[[datetime], str]


class Answer(NamedTuple):
    """What a page leads with, and what its reader can do or expect next."""

    headline: str
    next_step: str


def status(campaign: Campaign) -> str:
    """Return the everyday word for a campaign's state. A settled campaign has simply ended, and shows its bill."""
    word = words.state(campaign)
    return "ended" if word == "settled" else word


def standing(found: CampaignResults, currency: Currency, when: When) -> Answer:
    """Say how a campaign is doing, and what comes next. `when` writes a time."""
    campaign = found.campaign
    answer = _by_state(found, when)
    if campaign.total is None:
        return answer
    return Answer(_so_far(campaign, currency), f"{answer.headline} {answer.next_step}")


def no_results(campaign: Campaign) -> str:
    """Say in a few words why a campaign has no results, for a list."""
    reasons = {
        "in review": "Waiting for approval",
        "rejected": "Edit it to have it reviewed again",
        "scheduled": "Not started yet",
    }
    otherwise = "No results yet" if campaign.billed_minor is None else "No results, and no cost"
    return reasons.get(words.state(campaign), otherwise)


def _so_far(campaign: Campaign, currency: Currency) -> str:
    assert campaign.total is not None
    reached = figures.about(campaign.total.reached).capitalize()
    people = f"{reached} people saw it, and {figures.about(campaign.total.accepted)} accepted it."
    if campaign.billed_minor is None:
        return f"{people} It has cost {figures.about(campaign.total.spend_minor, currency.write)} so far."
    if campaign.carried_minor is not None:
        return f"{people} Nothing is billed for it yet."
    return f"{people} It cost {currency.write(campaign.billed_minor)}."


def _by_state(found: CampaignResults, when: When) -> Answer:
    campaign = found.campaign
    reason = campaign.review.reason
    coming = "The last phones are reporting, and then the results are final."
    if found.next_results_time:
        is_due = found.next_results_time <= datetime.now(UTC)
        coming = f"The next results come {'soon' if is_due else f'after {when(found.next_results_time)}'}."
    match words.state(campaign):
        case "taken down":
            owed = "It cannot run again. You pay only for what it had delivered."
            return Answer(f"The operator took it down: {_sentence(reason)}", owed)
        case "in review":
            waiting = "Your operator checks each new or changed offer, and it is shown once they approve it."
            return Answer(campaign.state_note, f"{waiting} {_NOTHING_TO_DO}")
        case "rejected":
            mend = "Edit its offer or its audience, and it goes back to the operator for review."
            return Answer(f"The operator rejected it: {_sentence(reason)}", mend)
        case "scheduled":
            return Answer(f"It starts on {when(campaign.start_time)}.", campaign.state_note or _NOTHING_TO_DO)
        case "paused":
            return Answer("It is paused.", campaign.state_note or "Resume it whenever you like.")
        case "active":
            return Answer("It is running.", f"{coming} {campaign.state_note}".strip())
    if campaign.audience_fixed and campaign.billed_minor is None:
        return Answer(f"It ended on {when(words.end(campaign))}.", coming)
    return Answer(_last_word(campaign), "To run it again, make a copy.")


def _last_word(campaign: Campaign) -> str:
    """Say how a campaign turned out that will have no more results."""
    if campaign.total or campaign.carried_minor:
        return "These results are final."
    why = (
        "It ended with nothing counted."
        if campaign.audience_fixed
        else "It ended before anyone could see it."
    )
    return f"{campaign.state_note or why} It cost nothing."


def _sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."


def group(arm: str, *, is_only: bool = False) -> str:
    """Name one group of a test. `is_only` is True if the test has just one version of the offer."""
    if arm == HOLDOUT_NAME:
        return "Control group"
    return "Offered it" if is_only else f"Version {arm}"


def gains(
    comparison: Comparison, currency: Currency, fields: Sequence[str] = MAIN_GAINS
) -> Iterator[tuple[str, figures.Stated]]:
    """Yield the label and the words of what one group of a test gained over another, for each field that is set."""
    unit = 10**currency.decimals
    signed_money = partial(currency.write, signed=True)
    wordings: dict[str, tuple[str, Callable[[float], str]]] = {
        "rate_gain": ("Gain in rate, points", lambda share: f"{100 * share:+.2f}"),
        "extra_conversions": ("Extra people who met the goal", "{:+,.0f}".format),
        "cost_per_extra_conversion_minor": ("Cost for each extra person", currency.write),
        "revenue_gain_minor": ("Extra revenue for each person", signed_money),
        "extra_revenue_minor": ("Extra revenue", signed_money),
        "return_on_spend": (
            f"Extra revenue for each {currency.write(unit)} spent",
            lambda ratio: currency.write(ratio * unit),
        ),
    }
    for field in fields:
        if figure := getattr(comparison, field):
            label, write = wordings[field]
            yield label, figures.gain(figure, write)


def leading(results: ExperimentResults) -> Comparison:
    """Return the comparison that best answers a test on its first goal.

    That is the best version's against the control group, or without one the clearest between two versions.
    """
    first = [each for each in results.comparisons if each.goal == results.comparisons[0].goal]
    if controlled := [each for each in first if each.baseline == HOLDOUT_NAME]:
        return max(controlled, key=lambda each: (each.verdict == Verdict.BETTER, each.rate_gain.estimate))
    clear = (Verdict.BETTER, Verdict.WORSE)
    return max(first, key=lambda each: (each.verdict in clear, abs(each.rate_gain.estimate)))


def advice(comparison: Comparison, currency: Currency) -> str:
    """Say what to do about a comparison whose verdict is clear, or return "" if it is not."""
    if comparison.verdict not in (Verdict.BETTER, Verdict.WORSE):
        return ""
    if comparison.baseline != HOLDOUT_NAME:
        winner = comparison.arm if comparison.verdict == Verdict.BETTER else comparison.baseline
        return f"To go on with version {winner} alone, copy the campaign and keep only that one."
    if comparison.verdict == Verdict.WORSE:
        return "Change the offer before you spend more on it."
    if cost := comparison.cost_per_extra_conversion_minor:
        return (
            f"Each cost you {figures.about(cost, currency.write)}, besides any discount. "
            "If they are worth more than that to you, run it for longer or for more people."
        )
    return ""


def verdict(comparison: Comparison, results: ExperimentResults) -> Answer:
    """Say what one comparison of a test has shown, and what that means."""
    is_control = comparison.baseline == HOLDOUT_NAME
    is_only = is_control and len(results.arms) == 2
    offer = "The offer" if is_only else f"Version {comparison.arm}"
    other = "without the offer" if is_control else f"with version {comparison.baseline}"
    people = f"{abs(comparison.extra_conversions.estimate):,.0f}"
    compared = [arm for arm in results.arms if arm.name in (comparison.arm, comparison.baseline)]
    match comparison.verdict:
        case Verdict.BETTER:
            headline = f"{offer} worked" if is_control else f"{offer} beat version {comparison.baseline}"
            return Answer(headline, f"About {people} more people met the goal than would have {other}.")
        case Verdict.WORSE:
            headline = (
                f"{offer} put people off" if is_control else f"Version {comparison.baseline} did better"
            )
            return Answer(headline, f"About {people} fewer people met the goal than would have {other}.")
        case Verdict.NO_CLEAR_DIFFERENCE if any(arm.entered.too_few_to_tell for arm in compared):
            return Answer("Too few people to tell", "Next time, test on a larger audience.")
        case Verdict.NO_CLEAR_DIFFERENCE:
            doubt = (
                f"{offer} may have done a little better or worse than {other}. A larger audience would tell."
            )
            return Answer("No clear difference", doubt)
    return Answer("Too early to tell", "The difference so far could be chance. More results are coming.")
