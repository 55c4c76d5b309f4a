"""What a marketer writes to launch or edit a campaign. The coordinator checks the rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypedDict

from horoball_marketer.audience import Audience, Names, names
from horoball_marketer.messages import Record, Result

DEFAULT_DURATION = timedelta(days=30)
"""How long a campaign runs if its draft has no end."""


@dataclass(frozen=True)
class Translation(Record):
    """A creative's words in one more language. It may type no link or code that the creative's own words lack.

    Attributes:
        language: A tag such as "es", "pt-BR" or "zh-Hant".
        title: The headline.
        body: The text under it.
        alt_text: What the picture shows. It is required with a picture.
    """

    language: str
    title: str
    body: str = ""
    alt_text: str = ""


@dataclass(frozen=True)
class Creative(Record):
    """What a person sees of an offer. Its text is plain, and all of it is public once the campaign is listed.

    Attributes:
        title: The headline.
        body: The text under it.
        link: An https address, which is the same for everyone.
        coupon_code: A code for the till, which is the same for everyone.
        picture: The `digest` of a picture from `client.pictures.upload`.
        alt_text: What the picture shows, for people who cannot see it. It is required with a picture.
        language: The language of these words, such as "en". It is required with translations.
        translations: The words in other languages. People who read none of them are shown these.
    """

    title: str
    body: str = ""
    link: str = ""
    coupon_code: str = ""
    picture: str = ""
    alt_text: str = ""
    language: str = ""
    translations: Sequence[Translation] = ()

    def __post_init__(self) -> None:
        vars(self).update(translations=tuple(self.translations))


@dataclass(frozen=True)
class FrequencyCap(Record):
    """How often one phone may show a campaign.

    Attributes:
        views: The most views.
        daily: True to count views afresh on each of the person's calendar days.
    """

    views: int = 1
    daily: bool = False


@dataclass(frozen=True)
class Variant(Record):
    """One version of an experiment's offer.

    Attributes:
        creative: What its people see.
        name: Its name in results. By default it is A, B, C or D, by its place.
        percent: Its share of people. If no variant has one, they split what the holdout leaves.
    """

    creative: Creative
    name: str = ""
    percent: int = 0


@dataclass(frozen=True, init=False)
class Goal(Record):
    """What a person does to convert in an experiment: a purchase in some categories, or else an event.

    Attributes:
        categories: A purchase in or below any of these converts.
        event: An event that the app records under this name converts, such as "visit".
        name: Its name in results. By default it is the event's name, or "purchase".
        revenue_cap_minor: The most that one person's purchases count for. Zero measures no revenue.
    """

    categories: tuple[str, ...]
    event: str
    name: str
    revenue_cap_minor: int

    def __init__(
        self, categories: Names = (), *, event: str = "", name: str = "", revenue_cap_minor: int = 0
    ) -> None:
        vars(self).update(
            categories=names(categories), event=event, name=name, revenue_cap_minor=revenue_cap_minor
        )


@dataclass(frozen=True, kw_only=True)
class Experiment(Record):
    """A randomised experiment, which says what a campaign caused. Each phone draws its own arm.

    Attributes:
        goals: One to three goals.
        holdout_percent: The share of people who are shown nothing.
        variants: At most four versions of the offer. With none, the campaign's creative is the only one.
        window: How long after a person enters their goals count. By default it is seven days.
    """

    goals: Sequence[Goal]
    holdout_percent: int = 0
    variants: Sequence[Variant] = ()
    window: timedelta | None = None


@dataclass(frozen=True, kw_only=True)
class Draft(Record):
    """A campaign before it is launched. Money is in minor units of the deployment's currency, such as cents.

    Attributes:
        sponsor: Who the offer is from, as people will see it.
        audience: Who may be shown it. `Audience()` is everyone.
        price_minor: The price of one accepted offer.
        budget_minor: The most that can be billed.
        creative: What people see. Leave it out if the experiment has variants.
        size: How many people to aim for. Zero means the audience as stated.
        start_time: When it starts, with a time zone. By default it starts at once.
        end_time: When it ends, with a time zone. By default it runs for 30 days.
        frequency_cap: How often one phone may show it. By default that is once.
        experiment: The experiment that measures it, if any.
    """

    sponsor: str
    audience: Audience
    price_minor: int
    budget_minor: int
    creative: Creative | None = None
    size: int = 0
    start_time: datetime | None = None
    end_time: datetime | None = None
    frequency_cap: FrequencyCap | None = None
    experiment: Experiment | None = None


@dataclass(frozen=True, kw_only=True)
class SavedDraft(Result):
    """A draft that the coordinator keeps, unchecked, until it is launched. No phone or operator sees it.

    Attributes:
        name: "drafts/ID".
        etag: A value that changes whenever the draft does.
        draft: What is written so far. For changes to a campaign, it is that campaign with the changes made.
        base_rates: For an experiment's forecast, the share who would convert anyway, for each goal in order.
        time_zone: The IANA name of the time zone in which the console shows its times, or "".
        campaign: The name of the campaign that it changes, or that it became, or else "".
        changes: The paths of that campaign's fields that it changes, such as "creative.title".
        launched: True if it has been launched. Only its name and its campaign are then left.
        update_time: When it was last changed.
    """

    name: str
    etag: str
    draft: Draft
    base_rates: tuple[float, ...]
    time_zone: str
    campaign: str
    changes: tuple[str, ...]
    launched: bool
    update_time: datetime


class Changes(TypedDict, total=False):
    """What `Campaigns.update` can change. Whatever is not named stays as it is.

    Attributes:
        sponsor: Who the offer is from.
        creative: The whole creative.
        title: The creative's title alone.
        body: The creative's body alone.
        link: The creative's link alone.
        coupon_code: The creative's coupon code alone.
        picture: The digest of the creative's picture alone, or "" to remove it.
        alt_text: The creative's alternative text alone.
        language: The creative's language alone.
        translations: All of the creative's translations.
        audience: The whole audience, until phones may hold the campaign.
        size: The size, until phones may hold the campaign.
        end_time: The end, with a time zone.
        budget_minor: The budget, in minor units.
        experiment: The whole experiment, or None to remove it, until phones may hold the campaign.
    """

    sponsor: str
    creative: Creative
    title: str
    body: str
    link: str
    coupon_code: str
    picture: str
    alt_text: str
    language: str
    translations: Sequence[Translation]
    audience: Audience
    size: int
    end_time: datetime
    budget_minor: int
    experiment: Experiment | None
