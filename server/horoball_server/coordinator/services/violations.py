"""Finding all that is wrong with a campaign, so that one refusal names every field at fault.

Launching stops at the first fault. Only then are the same rules applied here to each field by itself, so a campaign
that is right costs nothing more, and no rule holds only here.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from horoball import limits
from horoball.errors import ConflictError, ExhaustedError, HoroballError, InvalidError, RefusedError, joined
from horoball.offers.audience import resolve
from horoball.offers.experiment import DEFAULT_WINDOW_SECONDS
from horoball.offers.goals import Goal
from horoball.sdk_levels import SdkLevel
from horoball.text import check_text
from horoball.v1.campaign_pb2 import Campaign
from horoball.v1.catalog_pb2 import Creative, Experiment
from horoball.wire.catalog import (
    audience_from_proto,
    cap_from_proto,
    creative_from_proto,
    experiment_from_proto,
)
from horoball_server.coordinator.rules import campaign as bounds
from horoball_server.coordinator.rules import campaign_checks
from horoball_server.coordinator.rules import marketers as terms
from horoball_server.coordinator.store import marketers
from horoball_server.coordinator.workflows import campaigns
from horoball_server.coordinator.workflows.coordinator import Coordinator

REFUSALS = (InvalidError, RefusedError, ConflictError, ExhaustedError)
"""The kinds of error that a marketer can mend by changing a field."""
_ANY_TITLE = "Title"
"""A valid title, which stands in for the marketer's while another field is checked."""
_ANY_PICTURE = "0" * 64


def with_the_rest(
    first: HoroballError,
    coordinator: Coordinator,
    holder: str,
    message: Campaign,
    changes: Sequence[str] | None = None,
) -> HoroballError:
    """Return a campaign's first fault together with all its others. For an edit, only its `changes` are faulted."""
    inspection = _Inspection(coordinator, holder, message, is_new=changes is None)
    by_field = {first.field: first}
    for error in inspection.run():
        if changes is None or error.field.startswith(tuple(changes)):
            by_field.setdefault(error.field, error)
    return joined(list(by_field.values()))


class _Inspection:
    """Applies a campaign's rules to each of its fields. A rule is skipped while a field that it needs is wrong."""

    def __init__(self, coordinator: Coordinator, holder: str, message: Campaign, *, is_new: bool) -> None:
        self._coordinator = coordinator
        self._holder = holder
        self._message = message
        self._is_new = is_new
        self._now = coordinator.clock.now()
        self._starts_at = message.start_time.seconds if message.HasField("start_time") else int(self._now)
        self._found: list[HoroballError] = []

    def run(self) -> list[HoroballError]:
        """Return every fault that is found."""
        self._check_audience()
        self._check_sponsor()
        for path, creative in self._creatives().items():
            self._check_creative(creative, path)
        self._check_dates()
        self._check_money()
        with self._noting():
            cap_from_proto(self._message.frequency_cap)
        if self._message.HasField("experiment"):
            self._check_experiment(self._message.experiment)
        return self._found

    @contextmanager
    def _noting(self, path: str = "creative") -> Iterator[None]:
        """Note a refusal and go on. `path` is where a creative that was checked by itself lies in the campaign."""
        try:
            yield
        except REFUSALS as error:
            message = re.sub("^creative", path, str(error))
            self._found.append(
                type(error)(error.reason, message, field=re.sub("^creative", path, error.field))
            )

    def _is_sound(self, *fields: str) -> bool:
        return not any(error.field in fields for error in self._found)

    def _creatives(self) -> dict[str, Creative]:
        variants = enumerate(self._message.experiment.variants[: limits.MAX_VARIANTS])
        by_path = {f"experiment.variants[{place}].creative": variant.creative for place, variant in variants}
        return by_path or {"creative": self._message.creative}

    def _check_audience(self) -> None:
        matcher = self._coordinator.matcher
        with self._noting():
            bounds.check_size(self._message.size)
        with self._noting():
            audience = resolve(audience_from_proto(self._message.audience), matcher.schema)
            if not self._is_sound("size"):
                return
            target = matcher.target(audience, self._message.size)
            if any(
                creative.link or creative.coupon_code or creative.picture
                for creative in self._creatives().values()
            ):
                level = SdkLevel.PURCHASES if audience.uses_purchases else SdkLevel.OFFERS
                least = self._coordinator.least_reach(level)
                campaign_checks.check_wide_enough(audience.by_id(), matcher, target, least=least, is_new=True)

    def _check_sponsor(self) -> None:
        name = self._message.sponsor
        with self._noting(), self._coordinator.store.reading() as connection:
            check_text(name, field="sponsor", limit=limits.MAX_TITLE_CHARACTERS)
            if marketers.sponsor_owners(connection, name=name).get(name) != self._holder:
                terms.check_new_sponsor(name, self._holder, marketers.sponsor_owners(connection))

    def _check_creative(self, creative: Creative, path: str) -> None:
        translations = creative.translations[: limits.MAX_TRANSLATIONS]
        self._check_words(creative, creative.picture, path)
        for place, words in enumerate(translations):
            self._check_words(words, creative.picture, f"{path}.translations[{place}]")
        languages = [
            Creative.Translation(language=words.language, title=_ANY_TITLE) for words in translations
        ]
        for part in (
            Creative(title=_ANY_TITLE, link=creative.link),
            Creative(title=_ANY_TITLE, coupon_code=creative.coupon_code),
            Creative(title=_ANY_TITLE, language=creative.language, translations=languages),
            creative,
        ):
            with self._noting(path):
                creative_from_proto(part).check_as_new()
        with self._noting():
            campaign_checks.check_link(creative.link, field=f"{path}.link")

    def _check_words(self, words: Creative | Creative.Translation, picture: str, path: str) -> None:
        for part in (
            Creative(title=words.title),
            Creative(title=_ANY_TITLE, body=words.body),
            Creative(title=_ANY_TITLE, alt_text=words.alt_text, picture=_ANY_PICTURE if picture else ""),
        ):
            with self._noting(path):
                creative_from_proto(part).check_new_text()

    def _check_dates(self) -> None:
        ends_at = self._message.end_time.seconds
        if self._is_new:
            with self._noting():
                campaign_checks.check_start(self._starts_at, self._now)
        with self._noting():
            if self._is_sound("start_time"):
                bounds.check_dates(self._starts_at, ends_at)
            campaign_checks.check_end(ends_at, self._now)

    def _check_money(self) -> None:
        price_minor = self._message.price_minor
        budget_minor = self._message.budget_minor
        with self._coordinator.store.reading() as connection:
            with self._noting():
                bounds.check_price(price_minor)
                terms.check_price(price_minor, marketers.least_price_minor(connection))
            with self._noting():
                bounds.check_budget(budget_minor, price_minor if self._is_sound("price_minor") else 0)
                if not self._is_new:  # An edit's limits depend on what the campaign had before.
                    return
                campaigns.check_credit(connection, marketers.get(connection, self._holder), budget_minor)
                if self._is_sound("price_minor"):
                    least = campaigns.least_budget_acceptances(self._coordinator, self._measured_seconds())
                    campaign_checks.check_least_budget(budget_minor, price_minor, least)

    def _measured_seconds(self) -> int:
        """Return how long the campaign would be measured for, or zero if its dates are wrong."""
        if not self._is_sound("start_time", "end_time"):
            return 0
        seconds = self._message.end_time.seconds - self._starts_at
        if not self._message.HasField("experiment"):
            return seconds
        return seconds + (self._message.experiment.window.seconds or DEFAULT_WINDOW_SECONDS)

    def _check_experiment(self, experiment: Experiment) -> None:
        creative = Creative(title=_ANY_TITLE)
        any_goal = Experiment.Goal(event="visit")
        variants = [
            Experiment.Variant(name=variant.name, percent=variant.percent, creative=creative)
            for variant in experiment.variants[: limits.MAX_VARIANTS + 1]
        ]
        window = experiment.window if experiment.HasField("window") else None
        for part in (
            Experiment(variants=variants, holdout_percent=experiment.holdout_percent, goals=[any_goal]),
            Experiment(window=window, holdout_percent=1, goals=[any_goal]),
            Experiment(goals=experiment.goals, holdout_percent=1),
        ):
            with self._noting():
                experiment_from_proto(part, creative)
        for place, stated in enumerate(experiment.goals[: limits.MAX_GOALS]):
            goal = Goal(stated.name, tuple(stated.categories), stated.event, stated.revenue_cap_minor)
            with self._noting():
                goal.check(f"experiment.goals[{place}]")
                goal.by_id(self._coordinator.matcher.schema, f"experiment.goals[{place}]")
