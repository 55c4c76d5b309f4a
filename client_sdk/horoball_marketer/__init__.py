"""Horoball's client for marketers: size audiences, run campaigns and read their results.

Example:
    with connect("folder") as client:
        print(client.match(Audience("Coffee")).reach)
"""

from horoball.errors import (
    ConflictError,
    ExhaustedError,
    ForbiddenError,
    HoroballError,
    InvalidError,
    NotFoundError,
    RefusedError,
    UnauthenticatedError,
    UnavailableError,
)
from horoball_marketer import starts
from horoball_marketer.accounts import Identity, Invoice, InvoiceLine, Marketer
from horoball_marketer.audience import Audience, Bought
from horoball_marketer.campaigns import (
    Campaign,
    CampaignResults,
    CampaignState,
    Forecast,
    Period,
    Review,
    ReviewState,
)
from horoball_marketer.client import MarketerClient, connect
from horoball_marketer.drafts import (
    Changes,
    Creative,
    Draft,
    Experiment,
    FrequencyCap,
    Goal,
    SavedDraft,
    Translation,
    Variant,
)
from horoball_marketer.experiments import (
    Arm,
    Comparison,
    Conversions,
    ExperimentForecast,
    ExperimentResults,
    GoalForecast,
    Verdict,
)
from horoball_marketer.matching import (
    AttributeEntry,
    AttributeLift,
    Category,
    CategoryEntry,
    CategoryLift,
    Match,
    ReachState,
    Resolution,
    SavedAudience,
    Segment,
    SegmentShare,
    SyntheticPerson,
    Threshold,
    UnknownShare,
)
from horoball_marketer.messages import Figure
from horoball_marketer.paging import Page, SearchPage, SegmentPage
from horoball_marketer.pictures import Picture, Pictures
from horoball_marketer.services import Campaigns, Categories, Drafts, SavedAudiences

__all__ = [
    "Arm",
    "AttributeEntry",
    "AttributeLift",
    "Audience",
    "Bought",
    "Campaign",
    "CampaignResults",
    "CampaignState",
    "Campaigns",
    "Categories",
    "Category",
    "CategoryEntry",
    "CategoryLift",
    "Changes",
    "Comparison",
    "ConflictError",
    "Conversions",
    "Creative",
    "Draft",
    "Drafts",
    "ExhaustedError",
    "Experiment",
    "ExperimentForecast",
    "ExperimentResults",
    "Figure",
    "ForbiddenError",
    "Forecast",
    "FrequencyCap",
    "Goal",
    "GoalForecast",
    "HoroballError",
    "Identity",
    "InvalidError",
    "Invoice",
    "InvoiceLine",
    "Marketer",
    "MarketerClient",
    "Match",
    "NotFoundError",
    "Page",
    "Period",
    "Picture",
    "Pictures",
    "ReachState",
    "RefusedError",
    "Resolution",
    "Review",
    "ReviewState",
    "SavedAudience",
    "SavedAudiences",
    "SavedDraft",
    "SearchPage",
    "Segment",
    "SegmentPage",
    "SegmentShare",
    "SyntheticPerson",
    "Threshold",
    "Translation",
    "UnauthenticatedError",
    "UnavailableError",
    "UnknownShare",
    "Variant",
    "Verdict",
    "connect",
    "starts",
]
