"""The campaign form: its fields, and their conversion to and from a draft. The coordinator checks the rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any
from zoneinfo import ZoneInfo

from wtforms import (
    BooleanField,
    DateTimeLocalField,
    Field,
    FieldList,
    Form,
    FormField,
    HiddenField,
    SelectField,
    StringField,
    TextAreaField,
)
from wtforms.validators import Optional

from horoball import limits
from horoball.offers.experiment import even_percents
from horoball_console.display import times
from horoball_console.forms import MoneyField, NumberField, tidy
from horoball_console.marketer import design
from horoball_console.marketer.sized_audience import SizedAudience, paths_of
from horoball_marketer import Audience, Creative, Draft, Experiment, FrequencyCap, Goal, Translation, Variant
from horoball_wording import languages

MINUTE = "%Y-%m-%dT%H:%M"
DEFAULT_HOLDOUT_PERCENT = 20
GOAL_KINDS = {"purchase": "Buy something", "event": "Do something in the app, such as a store visit"}
WINDOW_UNITS = ("days", "hours", "minutes", "seconds")
"""The units in which an experiment's window can be typed, largest first. Each is an argument of `timedelta`."""
DEFAULT_WINDOW = timedelta(days=7)
UNEVEN_SHARES = "The shares must add up to 100. Or leave them all empty, for even shares."


def _with_scheme(link: str) -> str:
    """Complete an address that was typed as on a poster, such as shop.example/coffee."""
    return link if ":" in link or not link else f"https://{link}"


class WordsForm(Form):
    """The fields of an offer's words in one language."""

    language = SelectField("Language", validate_choice=False, default="")
    title = StringField("Headline", filters=[tidy])
    body = TextAreaField("Text", filters=[tidy], description="Optional.")
    alt_text = StringField(
        "What the picture shows", filters=[tidy], description="It is read aloud to people who cannot see it."
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        tag = self.language.data
        names = {"": "Choose one"} | languages.NAMES
        names.setdefault(tag, tag)
        self.language.choices = names

    def words(self, *, has_picture: bool) -> dict[str, str]:
        """Return the words by field. What was written for a picture that is gone is left out."""
        found = {name: self[name].data or "" for name in Translation.__annotations__}
        return found if has_picture else found | {"alt_text": ""}


class VariantForm(WordsForm):
    """The fields of one version of the offer."""

    called = HiddenField(filters=[tidy])
    language = SelectField(
        "Language of the words above",
        validate_choice=False,
        default="",
        description="People who read none of the translations see those words.",
    )
    picture = HiddenField(filters=[tidy])
    link = StringField("Link", filters=[tidy, _with_scheme], description="Optional. A page of your website.")
    coupon_code = StringField("Coupon code", filters=[tidy], description="Optional. The same for everyone.")
    share = NumberField("Share of people", 1, 99, description="Of those who get an offer. Empty is even.")
    translations = FieldList(FormField(WordsForm), max_entries=limits.MAX_TRANSLATIONS)

    def creative(self) -> Creative:
        """Return the creative that the fields describe."""
        has_picture = bool(self.picture.data)
        return Creative(
            **self.words(has_picture=has_picture),
            link=self.link.data or "",
            coupon_code=self.coupon_code.data or "",
            picture=self.picture.data or "",
            translations=[
                Translation(**slot.form.words(has_picture=has_picture)) for slot in self.translations
            ],
        )


class GoalForm(Form):
    """The fields of one goal of an experiment."""

    kind = SelectField("It worked if people", choices=GOAL_KINDS, default="purchase")
    categories = TextAreaField(
        "Categories",
        filters=[tidy],
        description="What they buy, one on each line. Leave it empty for the audience's own categories.",
    )
    event = StringField("Event", filters=[tidy], description="As the app names it, such as visit.")
    called = StringField("Name in results", filters=[tidy], description="Optional.")
    revenue_cap = MoneyField(
        "Count revenue up to",
        description="Optional. To measure revenue too, give the most that one ordinary customer spends.",
    )
    base_rate = NumberField(
        "Share who do it anyway",
        0,
        99.99,
        step="any",
        description="Optional. With your guess, the forecast says how small a rise the test could spot.",
    )

    def goal(self, place: int, audience: Audience) -> Goal:
        """Return the goal that the fields describe, at a place in an experiment for this audience."""
        if self.kind.data == "event":
            return Goal(event=self.event.data, name=self.called.data)
        typed = filter(None, map(str.strip, self.categories.data.splitlines()))
        return Goal(
            dict.fromkeys(typed) or design.promoted(audience),
            name=self.called.data or _purchase_name(place),
            revenue_cap_minor=self.revenue_cap.data or 0,
        )


class CampaignForm(Form):
    """The form that writes a draft, whether of a new campaign or of changes to one."""

    audience = SelectField("Who can see it", validate_choice=False, default="")
    sponsor = StringField("From", filters=[tidy], description="Your brand or shop, as people will see it.")
    variants = FieldList(FormField(VariantForm), min_entries=1, max_entries=limits.MAX_VARIANTS)
    start = DateTimeLocalField(
        "Start", [Optional()], format=MINUTE, description="Leave empty to start at once."
    )
    end = DateTimeLocalField("End", [Optional()], format=MINUTE)
    zone = SelectField("Time zone", choices=times.zone_names)
    price = MoneyField("Price", description="You pay this when someone accepts the offer. Views are free.")
    budget = MoneyField("Budget", description="The most that the campaign can cost.")
    cap = NumberField("Most views a person", 1, limits.MAX_CAP_VIEWS, default=1)
    daily = BooleanField("Count those views afresh each day")
    has_holdout = BooleanField("Keep a control group, to measure the extra sales")
    holdout = NumberField(
        "Control group", 1, 99, default=DEFAULT_HOLDOUT_PERCENT, description="These people are shown nothing."
    )
    window = NumberField(
        "Count results for",
        0,
        limits.MAX_WINDOW_DAYS,
        step="any",
        default=DEFAULT_WINDOW.days,
        description="From when each person is first offered it.",
    )
    window_unit = SelectField("Unit of time", choices=WINDOW_UNITS, default="days")
    goals = FieldList(FormField(GoalForm), min_entries=1, max_entries=limits.MAX_GOALS)

    @classmethod
    def of(cls, draft: Draft, zone: ZoneInfo, base_rates: Sequence[float] = ()) -> "CampaignForm":
        """Return the form that shows a draft, with its times in a time zone."""
        cap = draft.frequency_cap or FrequencyCap()
        experiment = draft.experiment or Experiment(goals=())
        goals = [_goal_values(goal, draft.audience) for goal in experiment.goals]
        for values, rate in zip(goals, base_rates, strict=False):
            values["base_rate"] = 100 * rate
        window = DEFAULT_WINDOW if experiment.window is None else experiment.window
        window_unit = next((unit for unit in WINDOW_UNITS if window >= timedelta(**{unit: 1})), "days")
        return cls(
            audience=SizedAudience(draft.audience, draft.size).value,
            sponsor=draft.sponsor,
            variants=_variant_values(design.variants_of(draft)[: limits.MAX_VARIANTS]),
            start=draft.start_time and times.wall(draft.start_time, zone),
            end=draft.end_time and times.wall(draft.end_time, zone),
            zone=zone.key,
            price=draft.price_minor or None,
            budget=draft.budget_minor or None,
            cap=cap.views or 1,
            daily=cap.daily,
            has_holdout=bool(experiment.holdout_percent),
            holdout=experiment.holdout_percent or DEFAULT_HOLDOUT_PERCENT,
            window=window / timedelta(**{window_unit: 1}),
            window_unit=window_unit,
            goals=goals[: limits.MAX_GOALS],
        )

    def unreadable(self) -> dict[str, str]:
        """Return what is wrong with each field that a draft cannot hold as it was typed, by the field's name."""
        self.validate()
        found = {field.name: field.errors[0] for field in self._fields_in_use() if field.errors}
        for field in (self.start, self.end):
            try:
                self._moment(field)
            except ValueError as error:
                found[field.name] = str(error)
            if field.errors:
                found[field.name] = "Enter a whole date and time."
        if self.has_holdout.data and self.holdout.data is None:
            found.setdefault(self.holdout.name, "Enter a whole number from 1 to 99.")
        if self._shares() is None:
            for variant in self.variants:
                found.setdefault(variant.share.name, UNEVEN_SHARES)
        return found

    def draft(self) -> Draft:
        """Return the draft that the form describes. A field that is unreadable is left out of it."""
        sized = SizedAudience.from_value(self.audience.data)
        holdout = (self.holdout.data or DEFAULT_HOLDOUT_PERCENT) if self.has_holdout.data else 0
        shares = self._shares()
        percents = design.rescaled(shares, 100 - holdout) if shares else [0] * len(self.variants)
        variants = [
            Variant(variant.form.creative(), variant.called.data, percent)
            for variant, percent in zip(self.variants, percents, strict=True)
        ]
        experiment = Experiment(
            holdout_percent=holdout,
            goals=[goal.form.goal(place, sized.audience) for place, goal in enumerate(self.goals)],
            window=self._window(),
        )
        draft = Draft(
            sponsor=self.sponsor.data or "",
            audience=sized.audience,
            size=sized.size,
            start_time=self._readable_moment(self.start),
            end_time=self._readable_moment(self.end),
            price_minor=self.price.data or 0,
            budget_minor=self.budget.data or 0,
            frequency_cap=FrequencyCap(self.cap.data or 1, self.daily.data),
            experiment=experiment,
        )
        return design.with_variants(draft, variants)

    @property
    def time_zone(self) -> ZoneInfo:
        """The time zone that the form's times are in."""
        return ZoneInfo(self.zone.data if self.zone.data in times.zone_names() else "UTC")

    @property
    def is_experiment(self) -> bool:
        """True if the form has a control group, or more than one version."""
        return bool(self.has_holdout.data) or len(self.variants) > 1

    @property
    def base_rates(self) -> list[float]:
        """The share who meet each goal anyway, as far as the first goal that has none."""
        rates = takewhile(lambda rate: rate is not None, (goal.base_rate.data for goal in self.goals))
        return [rate / 100 for rate in rates] if self.is_experiment else []

    def field_at(self, path: str) -> Field | None:
        """Return the form's field that a refusal names by its path in the request, such as "budget_minor"."""
        try:
            return self._field_at(re.sub(r"^experiment\.|_(minor|time|percent)$", "", path))
        except IndexError:  # A draft from another client can have more of a part than the form does.
            return None

    def _field_at(self, path: str) -> Field | None:
        if found := re.match(r"goals\[(\d)]\.?(name)?", path):
            goal = self.goals[int(found[1])]
            if found[2]:
                return goal.called
            return goal.event if goal.kind.data == "event" else goal.categories
        if found := re.match(r"(?:variants\[(\d)]\.)?creative\.(?:translations\[(\d+)]\.)?(\w+)", path):
            variant = self.variants[int(found[1] or 0)]
            words = variant.translations[int(found[2])] if found[2] else variant
            return _by_name(words.form).get(found[3])
        if path.startswith(("audience", "size")):
            return self.audience
        others = {
            "frequency_cap.views": self.cap,
            "goals": self.goals[0].kind,
            "variants": self.variants[0].share if len(self.variants) > 1 else self.holdout,
            "base_rates": self.goals[min(len(self.base_rates), len(self.goals) - 1)].base_rate,
        }
        return (_by_name(self) | others).get(path)

    def _fields_in_use(self) -> Iterator[Field]:
        """Yield the fields that are on screen and that take typed numbers or choices."""
        yield from (self.zone, self.price, self.budget, self.cap)
        if self.has_holdout.data:
            yield self.holdout
        if len(self.variants) > 1:
            yield from (variant.share for variant in self.variants)
        if self.is_experiment:
            yield from (self.window, self.window_unit)
            for goal in self.goals:
                yield from (goal.kind, goal.base_rate)
                if goal.kind.data != "event":
                    yield goal.revenue_cap

    def _shares(self) -> list[int] | None:
        """Return each version's share of those who get an offer: none if they are even, and None if they are wrong."""
        typed = [variant.share.data for variant in self.variants]
        if len(typed) == 1 or not any(typed):
            return []
        rest = iter(even_percents(typed.count(None), 100 - sum(filter(None, typed))))
        shares = [share or next(rest) for share in typed]
        return shares if sum(shares) == 100 and min(shares) > 0 else None

    def _window(self) -> timedelta | None:
        if self.window.data is None or self.window_unit.data not in WINDOW_UNITS:
            return None
        return timedelta(**{self.window_unit.data: self.window.data})

    def _moment(self, field: Field) -> datetime | None:
        return times.moment_of(field.data, self.time_zone) if field.data else None

    def _readable_moment(self, field: Field) -> datetime | None:
        try:
            return self._moment(field)
        except ValueError:
            return None


def _by_name(form: Form) -> dict[str, Field]:
    """Return the fields of a form that an error can stand beside, which its lists of other forms are not."""
    return {field.short_name: field for field in form if not isinstance(field, FieldList)}


def _variant_values(variants: Sequence[Variant]) -> list[dict[str, Any]]:
    percents = [max(variant.percent, 0) for variant in variants]
    is_even = percents == even_percents(len(percents), sum(percents))
    shares = [None] * len(percents) if is_even else design.rescaled(percents, 100)
    return [
        asdict(variant.creative) | {"called": "" if variant.name == letter else variant.name, "share": share}
        for variant, letter, share in zip(variants, design.LETTERS, shares, strict=False)
    ]


def _goal_values(goal: Goal, audience: Audience) -> dict[str, Any]:
    is_default_name = re.fullmatch(r"purchase( \d)?", goal.name) or goal.name == goal.event
    return {
        "kind": "event" if goal.event else "purchase",
        "categories": "" if design.follows(goal, audience) else "\n".join(paths_of(goal.categories)),
        "event": goal.event,
        "called": "" if is_default_name else goal.name,
        "revenue_cap": goal.revenue_cap_minor or None,
    }


def _purchase_name(place: int) -> str:
    return f"purchase {place + 1}" if place else "purchase"
