"""The conformance check's catalog: a campaign for each rule of offer choice, with the events that it should cause."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from horoball.clock import DAY_SECONDS
from horoball.model.buyers import LikelyBuyers
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, Bought, resolve
from horoball.offers.catalog import FrequencyCap, Listing
from horoball.offers.creative import Creative
from horoball.offers.experiment import HOLDOUT, Experiment, Variant, draw_arm
from horoball.offers.goals import Goal
from horoball.offers.selection import Threshold, Viewer
from horoball.tasks.outcomes import ArmOutcome, outcome_values, reserve_for
from horoball.tasks.results import EventKind
from horoball_simulator.conformance.inputs import (
    ADDED,
    CLEARED,
    EARLY_SPENT_MINOR,
    PERSON,
    PINNED,
    SCHEMA,
    WORD_LIST,
)

SECRET = bytes(range(100, 116))
WINDOW_SECONDS = 5
BLOCKED_SPONSOR = "Blocked Sponsor"
BEST = "The highest bid"
SECOND = "The next owner's best"
CROWDING = "The first owner's second"
DISMISSED = "Dismissed"
UNMEASURED = "Accepted before consent to measurement"
FOR_ADULTS = "For adults"
TAKEN_DOWN = "Taken down, and listed again"
GOAL_EVENT = "visit"
EARLY_EVENT = "sign_up"
SPENT_MINOR = 300
THRESHOLD_MARGIN = 0.005
"""How far the check's thresholds lie from the person's score: five times what a tie-break can take off a score."""

_TEA = "Food > Tea"
_CHESS = "Sport > Chess"
_SEEN = (EventKind.FIRST_VIEW,)
_ACCEPTED = (*_SEEN, EventKind.ACCEPTED)
_PERCENTS = [20] * 5
_FIRST_EXPERIMENT_ID = 2**40
_BUSY_OWNER = 7


@dataclass(frozen=True)
class CampaignCase:
    """A campaign of the conformance check's catalog, with the rule that it tests and what a correct phone reports."""

    listing: Listing
    rule: str
    events: tuple[EventKind, ...] = ()
    outcome: ArmOutcome | None = None

    @property
    def title(self) -> str:
        """The title of the creative that a correct phone shows for the campaign."""
        experiment = self.listing.experiment
        if experiment and self.outcome and self.outcome.arm != HOLDOUT:
            return experiment.variants[self.outcome.arm - 1].creative.title
        return self.listing.creative.title


def cases(model: ItemModel, now: int) -> list[CampaignCase]:
    """Return the campaigns of the check's catalog, with thresholds set for `model` and dates around `now`."""
    catalog = _Catalog(now)
    _consents(catalog)
    _audiences(catalog)
    _sensitive_audiences(catalog)
    _purchases(catalog)
    _thresholds(catalog, Viewer(SCHEMA, model, PERSON, draw=0, buyers=LikelyBuyers(model)))
    _order(catalog)
    _delivery(catalog, now)
    _experiments(catalog)
    return catalog.cases


def _liking(*groups: str, **more: Any) -> Audience:
    return Audience(tuple((group,) for group in groups), **more)


class _Catalog:
    def __init__(self, now: int) -> None:
        self.cases: list[CampaignCase] = []
        self._usual = {
            "sponsor": "Sponsor",
            "bid": 1,
            "starts_at": now - DAY_SECONDS,
            "ends_at": now + DAY_SECONDS,
        }

    def add(self, title: str, audience: Audience, rule: str, *events: EventKind, **listing: Any) -> None:
        stated: dict[str, Any] = {"campaign_id": len(self.cases) + 1, **self._usual, **listing}
        self.cases.append(
            CampaignCase(Listing(creative=Creative(title), audience=audience, **stated), rule, events)
        )


def _consents(catalog: _Catalog) -> None:
    # This has the highest bid of all, so this is the one offer taken before the consent.
    rule = "An event from before consent to measurement is never reported (sync.md, Consent)."
    catalog.add(UNMEASURED, Audience(), rule, bid=10_000)
    # A view by someone who is no adult would not be reported, but it would use up the cap, which shows later.
    rule = "No offer may be shown until the person is declared an adult (sync.md, Consent)."
    catalog.add(FOR_ADULTS, _liking(_TEA), rule, *_SEEN)


def _audiences(catalog: _Catalog) -> None:
    rule = "See offers.md, Who is in an audience."
    catalog.add("A like below the category", _liking("Sport"), rule, *_SEEN)
    catalog.add("No like", _liking(_CHESS), rule)
    catalog.add("A like under a dislike", _liking("Travel > Camping"), rule)
    catalog.add("One of a group", Audience(((_CHESS, _TEA),)), rule, *_SEEN)
    catalog.add("Both groups", _liking(_TEA, "Sport"), rule, *_SEEN)
    catalog.add("One group of two", _liking(_TEA, _CHESS), rule)
    catalog.add("Excluded", _liking(_TEA, none_of=("Sport",)), rule)
    catalog.add(
        "The attribute's value", _liking(_TEA, attributes={"age_band": ("30-44", "45+")}), rule, *_SEEN
    )
    catalog.add("Another value", _liking(_TEA, attributes={"age_band": ("45+",)}), rule)
    catalog.add("An unknown attribute", _liking(_TEA, attributes={"home": ("flat", "house")}), rule)


def _sensitive_audiences(catalog: _Catalog) -> None:
    rule = "See offers.md, Listings that are left out."
    catalog.add("For a listed word", _liking("Shop > Prégnancy Tests"), WORD_LIST)
    catalog.add("For an added flag", _liking("Shop > Tarot"), ADDED)
    catalog.add("For a pinned id", _liking("Shop > Fasting"), PINNED)
    catalog.add("For a cleared flag", _liking("Music > Gospel Music"), CLEARED, *_SEEN)
    catalog.add("For a sensitive attribute", _liking(_TEA, attributes={"diet": ("vegan",)}), ADDED)
    catalog.add("A sensitive exclusion", _liking(_TEA, none_of=("Shop > Insulin",)), rule)
    catalog.add("A sensitive member, which is dropped", Audience((("Shop > Insulin", _TEA),)), rule, *_SEEN)
    catalog.add("A guess at something sensitive", _liking("Shop > Insulin"), rule, threshold=Threshold(0))
    catalog.add("A name in place of an id", Audience(((_TEA, "Cycling"),)), rule)


def _purchases(catalog: _Catalog) -> None:
    rule = "See offers.md, Conditions on purchases."
    food = Bought(("Food",), 7, spend_minor=EARLY_SPENT_MINOR)
    chess = Bought((_CHESS,), 7)
    catalog.add("Bought for enough", Audience(bought=(food,), not_bought=(chess,)), rule, *_SEEN)
    catalog.add(
        "Bought for too little", Audience(bought=(replace(food, spend_minor=EARLY_SPENT_MINOR + 1),)), rule
    )
    catalog.add("Bought on too few days", Audience(bought=(replace(food, times=2),)), rule)
    catalog.add("Bought, and so excluded", Audience(not_bought=(food,)), rule)
    catalog.add("Liked, and not bought", Audience(bought=(Bought((_TEA,), 7),)), rule)
    catalog.add(
        "A sensitive purchase under a harmless category", Audience(bought=(Bought(("Shop",), 7),)), rule
    )


def _thresholds(catalog: _Catalog, viewer: Viewer) -> None:
    rule = "See offers.md, The score, and model.md, Scoring."
    for name, audience in (
        ("A guess", _liking(_CHESS)),
        ("A like", _liking(_TEA)),
        ("A likely buyer", Audience(likely_to_buy=("Food > Coffee", _CHESS))),
    ):
        score = viewer.select(resolve(audience, SCHEMA), Threshold(0))
        assert score is not None
        lower = Threshold(score - THRESHOLD_MARGIN)
        higher = Threshold(score + THRESHOLD_MARGIN)
        catalog.add(f"{name} over the threshold", audience, rule, *_SEEN, threshold=lower)
        catalog.add(f"{name} under the threshold", audience, rule, threshold=higher)
    catalog.add("A guess against a dislike", _liking("Music > Opera"), rule, threshold=Threshold(0))


def _order(catalog: _Catalog) -> None:
    # The driver asks for two offers and accepts those of these three that it gets. No fit makes up for a tenfold bid.
    rule = "Higher values come first, and owners take turns (offers.md, The order)."
    catalog.add(SECOND, _liking(_TEA), rule, *_ACCEPTED, bid=10, sponsor="Another Sponsor")
    catalog.add(CROWDING, _liking(_TEA), rule, *_SEEN, bid=100, sponsor="A Second Name", owner=_BUSY_OWNER)
    catalog.add(BEST, _liking("Food"), rule, *_ACCEPTED, bid=1_000, owner=_BUSY_OWNER)


def _delivery(catalog: _Catalog, now: int) -> None:
    tea = _liking(_TEA)
    rule = "See offers.md, What is shown."
    catalog.add("Ended", tea, rule, ends_at=now - DAY_SECONDS // 2)
    catalog.add("Not begun", tea, rule, starts_at=now + DAY_SECONDS // 2)
    catalog.add("Delivered to nobody", tea, rule, delivery_probability=0)
    catalog.add("From a blocked sponsor", tea, rule, sponsor=BLOCKED_SPONSOR)
    catalog.add("From a lookalike of a blocked sponsor", tea, rule, sponsor="B1ocked-Sp\u00f3nsor")
    catalog.add(TAKEN_DOWN, tea, "A takedown holds for good (offers.md, Notices).")
    catalog.add("A cap of two views", tea, rule, *_SEEN, EventKind.REPEAT_VIEW, frequency_cap=FrequencyCap(2))
    catalog.add(DISMISSED, tea, rule, *_SEEN, EventKind.DISMISSED, frequency_cap=FrequencyCap(3))


def _experiments(catalog: _Catalog) -> None:
    visit = Goal("visit", event=GOAL_EVENT)
    purchase = Goal("purchase", ("Food",), revenue_cap_minor=1_000)
    unmet = Goal("sign-up", event=EARLY_EVENT)
    ids = count(_FIRST_EXPERIMENT_ID)

    def add(name: str, arm: int, rule: str, *goals: Goal, owner: int = 0) -> None:
        variants = (Variant(letter, Creative(f"{name}, variant {letter}"), 20) for letter in "ABCD")
        experiment = Experiment(
            variants=tuple(variants), holdout_percent=20, goals=goals, window_seconds=WINDOW_SECONDS
        )
        number = next(id_ for id_ in ids if draw_arm(SECRET, id_, _PERCENTS) == arm)
        listing = {"campaign_id": number, "experiment": experiment, "reserve": reserve_for(experiment)}
        catalog.add(name, _liking(_TEA), rule, owner=owner, **listing)

    rule = "The arm decides whether an offer is shown, and with which creative (offers.md, The arm)."
    entries = [(2, [purchase, visit]), (HOLDOUT, [visit]), (4, [visit, unmet]), (1, [visit])]
    for number, (arm, goals) in enumerate(entries, 1):
        add(f"Experiment {number}", arm, rule, *goals, owner=number)
        case = catalog.cases.pop()
        is_shown = arm != HOLDOUT
        spent = [{visit: 0, purchase: SPENT_MINOR}.get(goal) for goal in goals]
        values = outcome_values(goals, spent, reached=is_shown, accepted=is_shown)
        outcome = ArmOutcome(case.listing.campaign_id, arm, values)
        catalog.cases.append(replace(case, events=_ACCEPTED if is_shown else (), outcome=outcome))
    rule = "An experiment with a sensitive goal is left out (offers.md, Listings that are left out)."
    add("A sensitive purchase as a goal", 1, rule, Goal("purchase", ("Shop > Insulin",)))
    add("A sensitive event as a goal", 1, rule, Goal("event", event="tarot_reading"))
