"""The campaign form: its fields, and the way between them and a Campaign. The coordinator has the rules."""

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
from horoball_console.marketer import targets
from horoball_console.marketer.targets import Target

LETTERS = "ABCD"
CREATIVE = ("title", "body", "link", "coupon_code")
FIXED = ("start", "price", "cap", "daily")
"""These cannot change once a campaign is launched."""
MINUTE = "%Y-%m-%dT%H:%M"
REQUIRED = InputRequired("This is needed.")
GOAL_KINDS = {
    "audience": "A purchase in the audience's categories",
    "purchase": "A purchase in other categories",
    "event": "An event that the app records",
}
NEEDS = {"purchase": "categories", "event": "event"}


class VariantForm(Form):
    called = HiddenField(filters=[tidy])
    title = StringField("Title", filters=[tidy])
    body = TextAreaField("Text", filters=[tidy])
    link = StringField("Link", filters=[tidy], description="Optional. An https address.")
    coupon_code = StringField("Coupon code", filters=[tidy], description="Optional.")
    percent = NumberField("Share of people", 1, 99, description="Leave all empty for even shares.")

    @property
    def is_used(self) -> bool:
        return any(self[name].data for name in CREATIVE)


class GoalForm(Form):
    kind = SelectField("Goal", choices={"": "None"} | GOAL_KINDS, default="")
    categories = TextAreaField("Categories", filters=[tidy], description="One name or path on each line.")
    event = StringField("Event", filters=[tidy], description="As the app names it, such as visit.")
    called = StringField("Name in results", filters=[tidy], description="Optional.")
    revenue_cap = MoneyField("Revenue cap a person", description="Optional. The largest ordinary amount.")
    base_rate = NumberField("Usual rate", 0, 99.99, step="any", description="Optional. Who converts anyway.")


class CampaignForm(Form):
    request_id, audience, size = HiddenField(), HiddenField(), HiddenField()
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
        if field.data and self.zone.data in times.zone_names():
            try:
                self._seconds(field.data)
            except ValueError as error:
                raise ValidationError(str(error)) from None

    validate_end = validate_start

    def is_complete(self, target: Target) -> bool:
        """Validate the fields, and the goals against the audience. What is wrong is left in their `errors`."""
        self.validate()
        if self.is_experiment and not self.used_goals:
            self.goals[0].kind.errors.append("An experiment needs a goal.")
        for goal in self.used_goals if self.is_experiment else ():
            if goal.kind.data == "audience" and not target.audience.all_of:
                goal.kind.errors.append("The audience names no category. Choose another kind of goal.")
            elif goal.kind.data != "audience" and not (typed := goal[NEEDS[goal.kind.data]]).data:
                typed.errors.append("This is needed.")
        return not any(field.errors for field in self.every_field())

    def every_field(self) -> Iterator[Field]:
        for field in self:
            yield from (one for slot in field for one in slot) if isinstance(field, FieldList) else [field]

    @property
    def used_variants(self) -> dict[str, VariantForm]:
        """By letter. The first is the offer itself."""
        slots = zip(LETTERS, self.variants, strict=True)
        return {letter: slot.form for letter, slot in slots if letter == "A" or slot.form.is_used}

    @property
    def used_goals(self) -> list[GoalForm]:
        return [slot.form for slot in self.goals if slot.kind.data in GOAL_KINDS]

    @property
    def is_experiment(self) -> bool:
        return bool(self.measured.data) or len(self.used_variants) > 1

    @property
    def base_rates(self) -> list[float]:
        """For the forecast, which needs one for every goal or none."""
        rates = [goal.base_rate.data for goal in self.used_goals]
        return [rate / 100 for rate in rates] if self.is_experiment and None not in rates else []

    def draft(self, target: Target) -> Campaign:
        """Return what a valid form says."""
        draft = Campaign(
            sponsor=self.sponsor.data,
            creative=_creative(self.variants[0]),
            audience=target.audience,
            size=target.size,
            budget_minor=self.budget.data,
            experiment=self._experiment(target) if self.is_experiment else None,
        )
        draft.end_time.seconds = self._seconds(self.end.data)
        if "price" in self:
            draft.price_minor = self.price.data or 0
            draft.frequency_cap.views, draft.frequency_cap.daily = self.cap.data or 1, self.daily.data
            if self.start.data:
                draft.start_time.seconds = self._seconds(self.start.data)
        return draft

    def field_at(self, path: str) -> Field | None:
        """Return the field that the coordinator means by a path in a request."""
        parts = re.sub(r"^(campaign|experiment)\.|_(minor|time|percent)$", "", path)
        if found := re.match(r"goals\[(\d)]\.?(categories|event|name)?", parts):
            goal = self.used_goals[int(found[1])]
            is_stated = found[2] and goal.kind.data != "audience"
            return goal["called" if found[2] == "name" else found[2] if is_stated else "kind"]
        if found := re.fullmatch(rf"(?:variants\[(\d)]\.)?creative\.({'|'.join(CREATIVE)})", parts):
            return list(self.used_variants.values())[int(found[1] or 0)][found[2]]
        if parts.startswith(("audience", "size")):
            return self.ready_made
        by_name = {field.name: field for field in self}
        return (by_name | {"goals": self.goals[0].kind, "variants": self.holdout}).get(parts)

    def _experiment(self, target: Target) -> Experiment:
        experiment = Experiment(holdout_percent=self.holdout.data)
        for letter, one in self.used_variants.items():
            experiment.variants.add(
                name=one.called.data or letter, creative=_creative(one), percent=one.percent.data
            )
        for number, one in enumerate(self.used_goals, 1):
            goal = experiment.goals.add(name=one.called.data)
            if one.kind.data == "event":
                goal.event = one.event.data
                continue
            own = (category for group in target.audience.all_of for category in group.any_of)
            typed = filter(None, map(str.strip, one.categories.data.splitlines()))
            goal.categories.extend(dict.fromkeys(own if one.kind.data == "audience" else typed))
            goal.revenue_cap_minor = one.revenue_cap.data or 0
            goal.name = goal.name or ("purchase" if number == 1 else f"purchase {number}")
        if self.window.data is not None:
            experiment.window.seconds = round(self.window.data * DAY_SECONDS)
        return experiment

    def _seconds(self, wall: datetime) -> int:
        return times.seconds_of(wall, ZoneInfo(self.zone.data))


def values_of(campaign: Campaign, zone: ZoneInfo) -> dict[str, Any]:
    """Return what the form's fields hold for a campaign."""
    experiment = campaign.experiment
    variants = experiment.variants or [Experiment.Variant(creative=campaign.creative)]
    percents = [one.percent for one in variants]
    is_even = percents == even_percents(len(percents), sum(percents))
    values = {
        "audience": Target(campaign.audience).json,
        "size": campaign.size,
        "sponsor": campaign.sponsor,
        "variants": [
            {name: getattr(one.creative, name) for name in CREATIVE}
            | {"called": one.name, "percent": None if is_even else one.percent}
            for one in variants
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
    """By path, unless there are many."""
    is_short = len(goal.categories) <= targets.MOST_NAMED
    return [targets.path_of(one) if is_short else one for one in goal.categories]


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
