"""What an operator reads of a deployment: its status, its rounds, its sensitive branches and its marketers."""

from collections.abc import Iterator

import numpy as np

from horoball.clock import in_words
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball.text import listed
from horoball.v1 import operator_pb2 as pb
from horoball.v1.campaign_pb2 import Campaign, Review
from horoball_marketer import Marketer
from horoball_wording.money import Currency

ROUND_PURPOSES = {
    "census": "Counting interests",
    "training": "Learning related interests",
    "critic": "Measuring audience sizes",
    "segments": "Checking segments",
    "buyers": "Learning who buys next",
    "histories": "Measuring purchases",
    "joint": "Measuring purchases and segments",
    "results": "Campaign results",
    "load": "Load test",
}
"""What a round is for, by the name of its task."""
_MODEL_ORIGINS = {
    "taxonomy embedding": "Made from your categories, before any learning",
    "new schema": "Categories, attributes or sensitive flags changed",
    "decisions since the backup": "Your later decisions, applied to a restored backup",
}
"""Plain words for the notes of the model's versions that no round made."""


def learning_left(budget: pb.Budget) -> float:
    """Return the share of this period's privacy budget for learning that is still unspent."""
    return max(1 - budget.learning_rho_spent / budget.learning_rho, 0)


def round_purpose(round_: pb.Round) -> str:
    """Say what a round is for. A task that only a later release knows keeps its name."""
    return ROUND_PURPOSES.get(round_.task, round_.task)


def model_origin(model: pb.Model) -> str:
    """Say what made a version of the model. The note that is stored for a round is such as "census round 7"."""
    task, _, number = model.note.partition(" round ")
    if task in ROUND_PURPOSES:
        return f"{ROUND_PURPOSES[task]}, in round {number}"
    return _MODEL_ORIGINS.get(model.note, model.note.capitalize())


def rejections(round_: pb.Round) -> list[str]:
    """List how many of a round's reports were refused, for each reason."""
    return [f"{count:,} {reason}" for reason, count in sorted(round_.rejections.items())]


def overview(status: pb.GetStatusResponse) -> dict[str, str]:
    """Return a deployment's status as labelled lines."""
    budget = status.budget
    model = f"version {status.model_version}"
    if status.latest_model_version != status.model_version:
        model += f" (version {status.latest_model_version} is being published)"
    if status.steps_planned:
        plan = f"{status.steps_done} of {status.steps_planned} rounds done"
    else:
        plan = f"starts once {status.start_cohort:,} phones are there"
    spent = f"epsilon {budget.epsilon_spent:.2f} spent; learning and results share {budget.epsilon:g}"
    return {
        "Deployment": status.deployment,
        "Phones": f"{status.phones:,} enrolled, of which about {status.phones_present:,} are still there",
        "Protocol": "; ".join(_protocol_versions(status)),
        "SDK": "; ".join(_sdk_levels(status)),
        "Helper": "answering" if status.helper_healthy else "NOT answering",
        "Model": model,
        "Plan": plan,
        "Learning budget": f"{learning_left(budget):.0%} left ({spent})",
        "Results budget": f"each phone can report {budget.events_per_period} acceptances in a period",
        "Budget comes back": f"from {in_words(budget.renew_time.seconds)}",
    }


def counted(number: int, singular: str, plural: str = "") -> str:
    """Write a number with its noun, such as "1 campaign" or "2,000 campaigns"."""
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def narrowed(narrowing: pb.UpdateSchemaResponse.Narrowing) -> str:
    """Say what a campaign loses when some of the categories that it names become sensitive."""
    paths = [f'"{path}"' for path in narrowing.categories]
    return f"It goes on without {listed(paths, 'and')}, and its marketer is told."


def rejected_among(response: pb.UpdateMarketerResponse) -> list[Campaign]:
    """Return the waiting campaigns that trusting their marketer could not approve."""
    return [
        campaign for campaign in response.reviewed_campaigns if campaign.review.state == Review.STATE_REJECTED
    ]


def carried_in_full(marketer: Marketer, currency: Currency) -> str:
    """Say what is carried for a marketer, and how much of that could be noise."""
    return (
        f"{currency.write(marketer.carried_minor)} is carried from {counted(marketer.carried_campaigns, 'campaign')}, "
        f"give or take {currency.write(marketer.carried_margin_minor)} of privacy noise."
    )


def sensitive_tops(taxonomy: Taxonomy) -> list[int]:
    """Return the index of the highest category in each sensitive branch, by which that branch is listed."""
    is_covered = (taxonomy.parents != NO_PARENT) & taxonomy.sensitive[taxonomy.parents]
    return [int(top) for top in np.flatnonzero(taxonomy.flagged & ~is_covered)]


def _sdk_levels(status: pb.GetStatusResponse) -> Iterator[str]:
    yield f"level {status.sdk_level}"
    for level, count in sorted(status.phones_by_sdk_level.items()):
        if level:
            advice = ", and miss newer rounds and offers" if level < status.sdk_level else ""
            yield f"{count:,} phones have level {level}{advice}"


def _protocol_versions(status: pb.GetStatusResponse) -> Iterator[str]:
    yield f"version {status.protocol_version}"
    for version, count in sorted(status.phones_by_version.items()):
        if version:
            advice = ", and must upgrade" if version < status.protocol_version else ""
            yield f"{count:,} phones speak {version}{advice}"
