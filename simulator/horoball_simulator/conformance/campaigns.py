"""The check's catalog: a campaign for each rule of offer choice, with the events that should come of it."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from horoball.clock import DAY_SECONDS
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, resolve
from horoball.offers.catalog import FrequencyCap, Listing
from horoball.offers.creative import Creative
from horoball.offers.experiment import HOLDOUT, Experiment, Variant, draw_arm
from horoball.offers.goals import Goal
from horoball.offers.selection import Threshold, Viewer
from horoball.tasks.outcomes import ArmOutcome, outcome_values, reserve_for
from horoball.tasks.results import EventKind
from horoball_simulator.conformance.person import ADDED, CLEARED, PERSON, PINNED, SCHEMA, WORD_LIST

SECRET = bytes(range(100, 116))
WINDOW_SECONDS = 5
BLOCKED_SPONSOR = "Blocked Sponsor"
BEST, DISMISSED = "The best match", "Dismissed"
UNMEASURED, FOR_ADULTS = "Accepted before consent to measurement", "For adults"
GOAL_EVENT, EARLY_EVENT, SPENT_MINOR = "visit", "sign_up", 300
THRESHOLD_MARGIN = 0.005
"""Five times what a lot can take off a score."""

_TEA, _CHESS = "Food > Tea", "Sport > Chess"
_SEEN = (EventKind.FIRST_VIEW,)
_ACCEPTED = (*_SEEN, EventKind.ACCEPTED)
_PERCENTS = [20] * 5
_FIRST_EXPERIMENT_ID = 2**40


@dataclass(frozen=True)
class Case:
    listing: Listing
    rule: str
    events: tuple[EventKind, ...] = ()
    outcome: ArmOutcome | None = None

    @property
    def title(self) -> str:
        """Of the creative that the phone should show."""
        experiment, arm = self.listing.experiment, self.outcome.arm if self.outcome else HOLDOUT
        return (experiment.variants[arm - 1].creative if experiment and arm else self.listing.creative).title


def cases(model: ItemModel, now: int) -> list[Case]:
    catalog = _Catalog(now)
    _consents(catalog)
    _audiences(catalog)
    _sensitive_audiences(catalog)
    _thresholds(catalog, Viewer(SCHEMA, model, PERSON, draw=0))
    _delivery(catalog, now)
    _experiments(catalog)
    return catalog.cases


def _liking(*groups: str, **more: Any) -> Audience:
    return Audience(tuple((group,) for group in groups), **more)


class _Catalog:
    def __init__(self, now: int) -> None:
        self.cases: list[Case] = []
        self._usual = {"sponsor": "Sponsor", "starts_at": now - DAY_SECONDS, "ends_at": now + DAY_SECONDS}

    def add(self, title: str, audience: Audience, rule: str, *events: EventKind, **listing: Any) -> None:
        stated: dict[str, Any] = {"campaign_id": len(self.cases) + 1, **self._usual, **listing}
        self.cases.append(Case(Listing(creative=Creative(title), audience=audience, **stated), rule, events))


def _consents(catalog: _Catalog) -> None:
    # An audience with no group has the highest score, so this is the one offer taken before the consent.
    rule = "An event from before consent to measurement is never reported (sync.md, Consent)."
    catalog.add(UNMEASURED, Audience(), rule)
    # A view of it is not reported either while the person is no adult, but it would use up the cap.
    rule = "No offer may be shown until the person is declared an adult (sync.md, Consent)."
    catalog.add(FOR_ADULTS, _liking(_TEA), rule, *_SEEN)


def _audiences(catalog: _Catalog) -> None:
    add, rule = catalog.add, "See offers.md, Who is in an audience."
    add("A like below the category", _liking("Sport"), rule, *_SEEN)
    add("No like", _liking(_CHESS), rule)
    add("A like under a dislike", _liking("Travel > Camping"), rule)
    add("One of a group", Audience(((_CHESS, _TEA),)), rule, *_SEEN)
    add("Both groups", _liking(_TEA, "Sport"), rule, *_SEEN)
    add("One group of two", _liking(_TEA, _CHESS), rule)
    add("Excluded", _liking(_TEA, none_of=("Sport",)), rule)
    add("The attribute's value", _liking(_TEA, attributes={"age_band": ("30-44", "45+")}), rule, *_SEEN)
    add("Another value", _liking(_TEA, attributes={"age_band": ("45+",)}), rule)
    add("An unknown attribute", _liking(_TEA, attributes={"home": ("flat", "house")}), rule)


def _sensitive_audiences(catalog: _Catalog) -> None:
    add, rule = catalog.add, "See offers.md, Listings that are left out."
    add("For a listed word", _liking("Shop > Prégnancy Tests"), WORD_LIST)
    add("For an added flag", _liking("Shop > Tarot"), ADDED)
    add("For a pinned id", _liking("Shop > Fasting"), PINNED)
    add("For a cleared flag", _liking("Music > Gospel Music"), CLEARED, *_SEEN)
    add("For a sensitive attribute", _liking(_TEA, attributes={"diet": ("vegan",)}), ADDED)
    add("A sensitive exclusion", _liking(_TEA, none_of=("Shop > Insulin",)), rule)
    add("A sensitive member, which is dropped", Audience((("Shop > Insulin", _TEA),)), rule, *_SEEN)
    add("A guess at something sensitive", _liking("Shop > Insulin"), rule, threshold=Threshold(0))
    add("A name in place of an id", Audience(((_TEA, "Cycling"),)), rule)


def _thresholds(catalog: _Catalog, viewer: Viewer) -> None:
    add, rule = catalog.add, "See offers.md, The score, and model.md, Scoring."
    for name, audience in ("A guess", _liking(_CHESS)), ("A like", _liking(_TEA)):
        score = viewer.select(resolve(audience, SCHEMA), Threshold(0))
        assert score is not None
        add(
            f"{name} over the threshold",
            audience,
            rule,
            *_SEEN,
            threshold=Threshold(score - THRESHOLD_MARGIN),
        )
        add(f"{name} under the threshold", audience, rule, threshold=Threshold(score + THRESHOLD_MARGIN))
    add("A guess against a dislike", _liking("Music > Opera"), rule, threshold=Threshold(0))
    add(BEST, _liking("Food"), "Higher scores come first (offers.md, What is shown).", *_ACCEPTED)


def _delivery(catalog: _Catalog, now: int) -> None:
    add, tea, rule = catalog.add, _liking(_TEA), "See offers.md, What is shown."
    add("Ended", tea, rule, ends_at=now - DAY_SECONDS // 2)
    add("Not begun", tea, rule, starts_at=now + DAY_SECONDS // 2)
    add("Delivered to nobody", tea, rule, delivery_probability=0)
    add("From a blocked sponsor", tea, rule, sponsor=BLOCKED_SPONSOR)
    add("A cap of two views", tea, rule, *_SEEN, EventKind.REPEAT_VIEW, frequency_cap=FrequencyCap(2))
    add(DISMISSED, tea, rule, *_SEEN, EventKind.DISMISSED, frequency_cap=FrequencyCap(3))


def _experiments(catalog: _Catalog) -> None:
    visit, purchase = Goal("visit", event=GOAL_EVENT), Goal("purchase", ("Food",), revenue_cap_minor=1_000)
    unmet = Goal("sign-up", event=EARLY_EVENT)
    ids = count(_FIRST_EXPERIMENT_ID)

    def add(name: str, arm: int, rule: str, *goals: Goal) -> None:
        variants = (Variant(letter, Creative(f"{name}, variant {letter}"), 20) for letter in "ABCD")
        experiment = Experiment(
            variants=tuple(variants), holdout_percent=20, goals=goals, window_seconds=WINDOW_SECONDS
        )
        number = next(one for one in ids if draw_arm(SECRET, one, _PERCENTS) == arm)
        listing = {"campaign_id": number, "experiment": experiment, "reserve": reserve_for(experiment)}
        catalog.add(name, _liking(_TEA), rule, **listing)

    rule = "The arm decides whether an offer is shown, and with which creative (offers.md, The arm)."
    for place, (arm, goals) in enumerate(
        [(2, [purchase, visit]), (HOLDOUT, [visit]), (4, [visit, unmet]), (1, [visit])]
    ):
        add(f"Experiment {place + 1}", arm, rule, *goals)
        case, is_shown = catalog.cases.pop(), arm != HOLDOUT
        spent = [{visit: 0, purchase: SPENT_MINOR}.get(goal) for goal in goals]
        values = outcome_values(goals, spent, reached=is_shown, accepted=is_shown)
        outcome = ArmOutcome(case.listing.campaign_id, arm, values)
        catalog.cases.append(replace(case, events=_ACCEPTED if is_shown else (), outcome=outcome))
    rule = "An experiment with a sensitive goal is left out (offers.md, Listings that are left out)."
    add("A sensitive purchase as a goal", 1, rule, Goal("purchase", ("Shop > Insulin",)))
    add("A sensitive event as a goal", 1, rule, Goal("event", event="tarot_reading"))
