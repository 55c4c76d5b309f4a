"""The campaign form: its fields, and their conversion to and from a Campaign. The coordinator checks the rules."""

import re
from collections.abc import Iterator
from datetime import datetime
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
from horoball.clock import DAY_SECONDS
from horoball.offers.experiment import even_percents
from horoball.v1.campaign_pb2 import Campaign
from horoball.v1.catalog_pb2 import Creative, Experiment
from horoball_console.display import times
from horoball_console.forms import MoneyField, NumberField, tidy
from horoball_console.marketer import audiences
from horoball_console.marketer.audiences import SizedAudience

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
                self._seconds(field.data)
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
            if goal.kind.data == "audience" and not sized.audience.all_of:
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

    def draft(self, sized: SizedAudience) -> Campaign:
        """Return the campaign that a valid form describes, for the given audience."""
        draft = Campaign(
            sponsor=self.sponsor.data,
            creative=_creative(self.variants[0]),
            audience=sized.audience,
            size=sized.size,
            budget_minor=self.budget.data,
            experiment=self._experiment(sized) if self.is_experiment else None,
        )
        draft.end_time.seconds = self._seconds(self.end.data)
        if "price" in self:
            draft.price_minor = self.price.data or 0
            draft.frequency_cap.views = self.cap.data or 1
            draft.frequency_cap.daily = self.daily.data
            if self.start.data:
                draft.start_time.seconds = self._seconds(self.start.data)
        return draft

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
        experiment = Experiment(holdout_percent=self.holdout.data)
        for letter, variant in self.used_variants.items():
            experiment.variants.add(
                name=variant.called.data or letter, creative=_creative(variant), percent=variant.percent.data
            )
        for number, fields in enumerate(self.used_goals, 1):
            goal = experiment.goals.add(name=fields.called.data)
            if fields.kind.data == "event":
                goal.event = fields.event.data
                continue
            own = (category for group in sized.audience.all_of for category in group.any_of)
            typed = filter(None, map(str.strip, fields.categories.data.splitlines()))
            goal.categories.extend(dict.fromkeys(own if fields.kind.data == "audience" else typed))
            goal.revenue_cap_minor = fields.revenue_cap.data or 0
            goal.name = goal.name or ("purchase" if number == 1 else f"purchase {number}")
        if self.window.data is not None:
            experiment.window.seconds = round(self.window.data * DAY_SECONDS)
        return experiment

    def _seconds(self, wall: datetime) -> int:
        return times.seconds_of(wall, ZoneInfo(self.zone.data))


def values_of(campaign: Campaign, zone: ZoneInfo) -> dict[str, Any]:
    """Return the values that fill the form with a campaign, with its end in the given time zone."""
    experiment = campaign.experiment
    variants = experiment.variants or [Experiment.Variant(creative=campaign.creative)]
    percents = [variant.percent for variant in variants]
    is_even = percents == even_percents(len(percents), sum(percents))
    values = {
        "audience": SizedAudience(campaign.audience).json,
        "size": campaign.size,
        "sponsor": campaign.sponsor,
        "variants": [
            {name: getattr(variant.creative, name) for name in CREATIVE}
            | {"called": variant.name, "percent": None if is_even else variant.percent}
            for variant in variants
        ],
        "end": times.wall(campaign.end_time, zone),
        "zone": zone.key,
        "price": campaign.price_minor or None,
        "budget": campaign.budget_minor or None,
        "cap": campaign.frequency_cap.views or 1,
        "daily": campaign.frequency_cap.daily,
        "goals": [_goal_values(goal) for goal in experiment.goals] or [{"kind": "audience"}],
    }
    measured = {"holdout": experiment.holdout_percent, "window": experiment.window.seconds / DAY_SECONDS}
    return values | (measured | {"measured": True} if experiment.goals else {})


def goal_categories(goal: Experiment.Goal) -> list[str]:
    """Return the categories of a purchase goal by path, or by id if they are too many to look up."""
    is_short = len(goal.categories) <= audiences.MOST_NAMED
    return [audiences.path_of(category) if is_short else category for category in goal.categories]


def _goal_values(goal: Experiment.Goal) -> dict[str, Any]:
    return {
        "kind": "event" if goal.event else "purchase",
        "categories": "\n".join(goal_categories(goal)),
        "event": goal.event,
        "called": goal.name,
        "revenue_cap": goal.revenue_cap_minor or None,
    }


def _creative(variant: VariantForm) -> Creative:
    return Creative(**{name: variant[name].data for name in CREATIVE})
