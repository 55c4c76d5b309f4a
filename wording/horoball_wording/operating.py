"""A deployment's state and the operator's decisions, in words."""

from collections.abc import Callable

from horoball.clock import in_words
from horoball.v1 import operator_pb2 as pb
from horoball.v1.campaign_pb2 import Campaign, Review
from horoball_wording.figures import state_of


def standing(campaign: Campaign) -> str:
    """Return a campaign's state, or the review that holds it back."""
    review = campaign.review
    is_held = campaign.state == Campaign.STATE_PAUSED and review.state in (
        Review.STATE_WAITING,
        Review.STATE_REJECTED,
    )
    return state_of(review if is_held or review.state == Review.STATE_TAKEN_DOWN else campaign)


def learning_left(budget: pb.Budget) -> float:
    return max(1 - budget.learning_rho_spent / budget.learning_rho, 0)


def rejections(round_: pb.Round) -> list[str]:
    return [f"{count:,} {reason}" for reason, count in sorted(round_.rejections.items())]


def overview(found: pb.GetStatusResponse, when: Callable[[float], str] = in_words) -> dict[str, str]:
    budget, latest = found.budget, found.latest_model_version
    left = learning_left(budget)
    return {
        "Deployment": found.deployment,
        "Phones": f"{found.phones:,} enrolled, of which about {found.phones_present:,} are still there",
        "Protocol": f"version {found.protocol_version}"
        + "".join(
            f"; {count:,} phones speak {version}" + ", and must upgrade" * (version < found.protocol_version)
            for version, count in sorted(found.phones_by_version.items())
            if version
        ),
        "Helper": "answering" if found.helper_healthy else "NOT answering",
        "Model": f"version {found.model_version}"
        + (f" (version {latest} is being published)" if latest != found.model_version else ""),
        "Plan": f"{found.steps_done} of {found.steps_planned} rounds done"
        if found.steps_planned
        else f"starts once {found.start_cohort:,} phones are there",
        "Learning budget": f"{left:.0%} left (epsilon {budget.epsilon_spent:.2f} spent of {budget.epsilon:g})",
        "Results budget": f"{budget.events_per_period} acceptances a person; only a phone knows what it has left",
        "Budget comes back": when(budget.renew_time.seconds),
    }
