"""The campaign form: its fields, and their conversion to and from a campaign. The coordinator checks the rules."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain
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
    ValidationError,
)
from wtforms.validators import InputRequired, Optional

from horoball import limits
from horoball.offers.experiment import even_percents
from horoball_console.display import times
from horoball_console.forms import MoneyField, NumberField, tidy
from horoball_console.marketer import audiences
from horoball_console.marketer.audiences import SizedAudience
from horoball_marketer import Audience, Campaign, Creative, Draft, Experiment, FrequencyCap, Goal, Variant

LETTERS = "ABCD"
"""The default names of an experiment's variants."""
CREATIVE = ("title", "body", "link", "coupon_code")
FIXED = ("start", "price", "cap", "daily")
"""The form's fields that cannot change once a campaign is launched."""
MINUTE = "%Y-%m-%dT%H:%M"
REQUIRED = InputRequired("This is needed.")
GOAL_KINDS = {
    "audience": "A purchase in the audience's categories",
    "purchase": "A purchase in other categories",
    "event": "An event that the app records",
}
NEEDS = {"purchase": "categories", "event": "event"}
"""The field that must be filled in for each kind of goal."""


class VariantForm(Form):
    """The fields of one creative: a campaign's own offer, or another variant of an experiment."""

    called = HiddenField(filters=[tidy])
    title = StringField("Title", filters=[tidy])
    body = TextAreaField("Text", filters=[tidy])
    link = StringField("Link", filters=[tidy], description="Optional. An https address.")
    coupon_code = StringField("Coupon code", filters=[tidy], description="Optional.")
    percent = NumberField("Share of people", 1, 99, description="Leave all empty for even shares.")

    @property
    def is_used(self) -> bool:
        """True if any part of the variant's creative is filled in."""
        return any(self[name].data for name in CREATIVE)


class GoalForm(Form):
    """The fields of one goal of an experiment."""

    kind = SelectField("Goal", choices={"": "None"} | GOAL_KINDS, default="")
    categories = TextAreaField("Categories", filters=[tidy], description="One name or path on each line.")
    event = StringField("Event", filters=[tidy], description="As the app names it, such as visit.")
    called = StringField("Name in results", filters=[tidy], description="Optional.")
    revenue_cap = MoneyField("Revenue cap a person", description="Optional. The largest ordinary amount.")
    base_rate = NumberField("Usual rate", 0, 99.99, step="any", description="Optional. Who converts anyway.")


class CampaignForm(Form):
    """The form that launches, copies or edits a campaign."""

    request_id = HiddenField()
    etag = HiddenField()
    audience = HiddenField()
    size = HiddenField()
    ready_made = SelectField("Who may be shown it", validate_choice=False, default="")
    sponsor = StringField(
        "Sponsor", [REQUIRED], filters=[tidy], description="Who people will see it is from."
    )
    variants = FieldList(FormField(VariantForm), min_entries=len(LETTERS), max_entries=len(LETTERS))
    start = DateTimeLocalField("Start", [Optional()], format=MINUTE, description="Empty means at once.")
    end = DateTimeLocalField("End", [REQUIRED], format=MINUTE)
    zone = SelectField("Time zone", choices=times.zone_names)
    price = MoneyField("Price", [REQUIRED], description="For each accepted offer.")
    budget = MoneyField("Budget", [REQUIRED], description="The most that you can be billed.")
    cap = NumberField("Most views a person", 1, limits.MAX_CAP_VIEWS, default=1)
    daily = BooleanField("Count those views afresh each day")
    measured = BooleanField("Measure what this campaign causes")
    holdout = NumberField("Holdout", 0, 99, default=20, description="These people are shown nothing.")
    window = NumberField(
        "Window", 0, limits.MAX_WINDOW_DAYS, step="any", default=7, description="How long goals count for."
    )
    goals = FieldList(FormField(GoalForm), min_entries=limits.MAX_GOALS, max_entries=limits.MAX_GOALS)

    def validate_start(self, field: Field) -> None:
        """Refuse a time that does not exist in the form's time zone.

        WTForms calls this for the field of that name.
        """
        if field.data and self.zone.data in times.zone_names():
            try:
                self._moment(field.data)
            except ValueError as error:
                raise ValidationError(str(error)) from None

    validate_end = validate_start

    def is_complete(self, sized: SizedAudience) -> bool:
        """Return True if the form's fields are valid and its goals suit the audience.

        What is wrong is left in each field's `errors`.
        """
        self.validate()
        if self.is_experiment and not self.used_goals:
            self.goals[0].kind.errors.append("An experiment needs a goal.")
        for goal in self.used_goals if self.is_experiment else ():
            if goal.kind.data == "audience" and not _promoted(sized.audience):
                goal.kind.errors.append("The audience names no category. Choose another kind of goal.")
            elif goal.kind.data != "audience" and not goal[NEEDS[goal.kind.data]].data:
                goal[NEEDS[goal.kind.data]].errors.append("This is needed.")
        return not any(field.errors for field in self.every_field())

    def every_field(self) -> Iterator[Field]:
        """Yield each of the form's fields, including those inside its variants and goals."""
        for field in self:
            if isinstance(field, FieldList):
                yield from (nested for slot in field for nested in slot)
            else:
                yield field

    @property
    def used_variants(self) -> dict[str, VariantForm]:
        """The variants that are filled in, by letter.

        Variant A is the campaign's own offer, and is always there.
        """
        slots = zip(LETTERS, self.variants, strict=True)
        return {letter: slot.form for letter, slot in slots if letter == "A" or slot.form.is_used}

    @property
    def used_goals(self) -> list[GoalForm]:
        """The goals for which a kind has been chosen."""
        return [slot.form for slot in self.goals if slot.kind.data in GOAL_KINDS]

    @property
    def is_experiment(self) -> bool:
        """True if the form asks for a measurement, or has more than one variant."""
        return bool(self.measured.data) or len(self.used_variants) > 1

    @property
    def base_rates(self) -> list[float]:
        """The usual rate of each goal as a share, or nothing if any is missing: the forecast needs all or none."""
        rates = [goal.base_rate.data for goal in self.used_goals]
        return [rate / 100 for rate in rates] if self.is_experiment and None not in rates else []

    def edits(self, sized: SizedAudience) -> dict[str, Any]:
        """Return what a valid form says of each field that an edit may change, for the given audience."""
        return {
            "sponsor": self.sponsor.data,
            "creative": _creative(self.variants[0]),
            "audience": sized.audience,
            "size": sized.size,
            "end_time": self._moment(self.end.data),
            "budget_minor": self.budget.data or 0,
            "experiment": self._experiment(sized) if self.is_experiment else None,
        }

    def draft(self, sized: SizedAudience) -> Draft:
        """Return the new campaign that a valid form describes, for the given audience."""
        return Draft(
            **self.edits(sized),
            price_minor=self.price.data or 0,
            frequency_cap=FrequencyCap(self.cap.data or 1, self.daily.data),
            start_time=self._moment(self.start.data) if self.start.data else None,
        )

    def field_at(self, path: str) -> Field | None:
        """Return the form's field that a refusal names by its path in the request, such as "campaign.budget_minor"."""
        parts = re.sub(r"^(campaign|experiment)\.|_(minor|time|percent)$", "", path)
        if found := re.match(r"goals\[(\d)]\.?(categories|event|name)?", parts):
            goal = self.used_goals[int(found[1])]
            if found[2] == "name":
                return goal.called
            return goal[found[2]] if found[2] and goal.kind.data != "audience" else goal.kind
        if found := re.fullmatch(rf"(?:variants\[(\d)]\.)?creative\.({'|'.join(CREATIVE)})", parts):
            return list(self.used_variants.values())[int(found[1] or 0)][found[2]]
        if parts.startswith(("audience", "size")):
            return self.ready_made
        by_name = {field.name: field for field in self}
        return (by_name | {"goals": self.goals[0].kind, "variants": self.holdout}).get(parts)

    def _experiment(self, sized: SizedAudience) -> Experiment:
        variants = [
            Variant(_creative(variant), variant.called.data or letter, variant.percent.data or 0)
            for letter, variant in self.used_variants.items()
        ]
        return Experiment(
            holdout_percent=self.holdout.data or 0,
            variants=variants,
            goals=[_goal(fields, number, sized) for number, fields in enumerate(self.used_goals, 1)],
            window=None if self.window.data is None else timedelta(days=self.window.data),
        )

    def _moment(self, wall: datetime) -> datetime:
        return times.moment_of(wall, ZoneInfo(self.zone.data))


def fresh_values(sponsor: str, sized: SizedAudience, end: datetime, zone: ZoneInfo) -> dict[str, Any]:
    """Return the values that fill the form of a new campaign, with its end in the given time zone."""
    return {
        "audience": sized.json,
        "size": sized.size,
        "sponsor": sponsor,
        "end": times.wall(end, zone),
        "zone": zone.key,
        "goals": [{"kind": "audience"}],
    }


def values_of(campaign: Campaign, zone: ZoneInfo) -> dict[str, Any]:
    """Return the values that fill the form with a campaign, with its end in the given time zone."""
    experiment = campaign.experiment
    variants = experiment.variants if experiment else [Variant(campaign.creative)]
    percents = [variant.percent for variant in variants]
    is_even = percents == even_percents(len(percents), sum(percents))
    sized = SizedAudience(campaign.audience, campaign.size)
    values = fresh_values(campaign.sponsor, sized, campaign.end_time, zone) | {
        "variants": [
            {name: getattr(variant.creative, name) for name in CREATIVE}
            | {"called": variant.name, "percent": None if is_even else variant.percent}
            for variant in variants
        ],
        "price": campaign.price_minor,
        "budget": campaign.budget_minor,
        "cap": campaign.frequency_cap.views,
        "daily": campaign.frequency_cap.daily,
    }
    if experiment is None:
        return values
    return values | {
        "measured": True,
        "holdout": experiment.holdout_percent,
        "window": experiment.window and experiment.window / timedelta(days=1),
        "goals": [_goal_values(goal) for goal in experiment.goals],
    }


def goal_categories(goal: Goal) -> list[str]:
    """Return the categories of a purchase goal by path, or by id if they are too many to look up."""
    is_short = len(goal.categories) <= audiences.MOST_NAMED
    return [audiences.path_of(category) if is_short else category for category in goal.categories]


def _promoted(audience: Audience) -> list[str]:
    """Return the categories that a campaign for an audience most likely sells. For a cross-sell, those not bought."""
    groups = (
        audience.all_of
        or [condition.any_of for condition in audience.not_bought]
        or [condition.any_of for condition in audience.bought]
    )
    return list(audience.likely_to_buy or chain(*groups))


def _goal(fields: GoalForm, number: int, sized: SizedAudience) -> Goal:
    if fields.kind.data == "event":
        return Goal(event=fields.event.data, name=fields.called.data)
    typed = filter(None, map(str.strip, fields.categories.data.splitlines()))
    return Goal(
        dict.fromkeys(_promoted(sized.audience) if fields.kind.data == "audience" else typed),
        name=fields.called.data or ("purchase" if number == 1 else f"purchase {number}"),
        revenue_cap_minor=fields.revenue_cap.data or 0,
    )


def _goal_values(goal: Goal) -> dict[str, Any]:
    return {
        "kind": "event" if goal.event else "purchase",
        "categories": "\n".join(goal_categories(goal)),
        "event": goal.event,
        "called": goal.name,
        "revenue_cap": goal.revenue_cap_minor or None,
    }


def _creative(variant: VariantForm) -> Creative:
    return Creative(**{name: variant[name].data for name in CREATIVE})
