"""The groups of calls that a client has: for categories, saved audiences, drafts and campaigns."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, Unpack

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball.v1 import marketer_pb2 as pb
from horoball.v1 import match_pb2
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball_marketer.audience import Audience
from horoball_marketer.campaigns import Campaign, CampaignResults, Forecast
from horoball_marketer.drafts import DEFAULT_DURATION, Changes, Creative, Draft, SavedDraft
from horoball_marketer.matching import CategoryEntry, Resolution, SavedAudience
from horoball_marketer.messages import Request, build
from horoball_marketer.paging import Page, SearchPage

SEARCH_SECONDS = 1_800.0
"""The deadline of a search. A deployment's first may download the sentence model and embed the whole taxonomy."""
_CREATIVE_FIELDS = tuple(field.name for field in fields(Creative))

CampaignName = Campaign | str | int
"""A campaign, its name such as "campaigns/4711", or its id alone."""


class Categories:
    """The calls that find categories, as `client.categories`. Sensitive categories are never listed."""

    def __init__(self, stub: MarketerServiceStub) -> None:
        self._stub = stub

    def search(
        self,
        query: str,
        *,
        under: str = "",
        page_size: int = limits.DEFAULT_PAGE_SIZE,
        timeout_seconds: float = SEARCH_SECONDS,
        wait: bool = True,
    ) -> SearchPage:
        """Find the categories that a query names or means.

        Args:
            query: A few words or a brief, in any language.
            under: The branch to search in. By default it is the whole taxonomy.
            page_size: How many to fetch at a time.
            timeout_seconds: How long to wait. The first search may have to load the sentence model.
            wait: False answers at once by words while that model loads, and sets the page's `meaning_pending`.
        """
        request = build(
            match_pb2.SearchCategoriesRequest,
            query=query,
            parent=under,
            page_size=page_size,
            skip_wait=not wait,
        )
        call = partial(self._stub.SearchCategories, timeout=timeout_seconds)
        return SearchPage(call, request, "categories", CategoryEntry)

    def list(self, *, under: str = "", page_size: int = limits.MAX_PAGE_SIZE) -> Page[CategoryEntry]:
        """List one level of the taxonomy.

        Args:
            under: The category whose children are wanted. By default the top level is listed.
            page_size: How many to fetch at a time.
        """
        request = build(match_pb2.ListCategoriesRequest, parent=under, page_size=page_size)
        return Page(self._stub.ListCategories, request, "categories", CategoryEntry)

    def get(self, category: str) -> CategoryEntry:
        """Return the category with this id, path or name.

        Raises:
            InvalidError: If it is unknown, ambiguous or sensitive.
        """
        response = self._stub.GetCategory(build(match_pb2.GetCategoryRequest, category=category))
        return CategoryEntry.from_message(response.category)

    def resolve(self, names: Iterable[str]) -> tuple[Resolution, ...]:
        """Return what each of many names stands for, in order, or why it cannot be targeted.

        Args:
            names: Up to 4,000 ids, paths or names.
        """
        response = self._stub.ResolveCategories(build(pb.ResolveCategoriesRequest, names=names))
        return tuple(map(Resolution.from_message, response.resolutions))


class SavedAudiences:
    """The calls that keep audiences for later, as `client.audiences`."""

    def __init__(self, stub: MarketerServiceStub) -> None:
        self._stub = stub

    def save(self, title: str, audience: Audience, *, size: int = 0) -> SavedAudience:
        """Keep an audience. Saving the same one again under the same title changes nothing.

        Args:
            title: Your name for it.
            audience: The audience.
            size: How many people to aim for. Zero means the audience as stated.

        Raises:
            ConflictError: `TITLE_TAKEN`, if another audience has the title.
        """
        saved = {"title": title, "audience": audience, "size": size}
        response = self._stub.CreateSavedAudience(build(pb.CreateSavedAudienceRequest, saved_audience=saved))
        return SavedAudience.from_message(response.saved_audience)

    def list(self) -> Page[SavedAudience]:
        """List your saved audiences, oldest first."""
        request = pb.ListSavedAudiencesRequest(page_size=limits.MAX_PAGE_SIZE)
        return Page(self._stub.ListSavedAudiences, request, "saved_audiences", SavedAudience)

    def get(self, title: str) -> SavedAudience:
        """Return your saved audience with this title.

        Raises:
            NotFoundError: `UNKNOWN_SAVED_AUDIENCE`, if you have none.
        """
        for saved in self.list():
            if saved.title == title:
                return saved
        raise NotFoundError("UNKNOWN_SAVED_AUDIENCE", f"You have no saved audience called {title!r}.")

    def update(
        self,
        saved: SavedAudience | str,
        *,
        title: str | None = None,
        audience: Audience | None = None,
        size: int | None = None,
        etag: str = "",
    ) -> SavedAudience:
        """Change or rename a saved audience. What is not named stays. Campaigns and drafts keep their own copies.

        Args:
            saved: The saved audience, or its name. Given the first, the edit is refused if it has been edited since.
            title: Your new name for it.
            audience: The new audience.
            size: How many people to aim for. Zero means the audience as stated.
            etag: The same guard for an audience that is given by name: its `etag` when it was read.

        Raises:
            RefusedError: `SAVED_AUDIENCE_CHANGED`, if it has been edited since it was read.
            ConflictError: `TITLE_TAKEN`, if another audience has the title.
        """
        stated = {"title": title, "audience": audience, "size": size}
        changes = {field: value for field, value in stated.items() if value is not None}
        name, etag = _as_read(saved, etag)
        request = build(
            pb.UpdateSavedAudienceRequest,
            saved_audience={"name": name, **changes},
            update_mask={"paths": changes.keys()},
            etag=etag,
        )
        return SavedAudience.from_message(self._stub.UpdateSavedAudience(request).saved_audience)

    def delete(self, saved: SavedAudience | str) -> None:
        """Delete a saved audience. Campaigns keep their own copies.

        Args:
            saved: The saved audience, or its name, such as "savedAudiences/7".
        """
        name = saved.name if isinstance(saved, SavedAudience) else saved
        self._stub.DeleteSavedAudience(build(pb.DeleteSavedAudienceRequest, name=name))


class Drafts:
    """The calls that keep campaigns for later and launch them, as `client.drafts`. The console shows the same drafts.

    Example:
        saved = client.drafts.save(draft)
        saved = client.drafts.save(replace(draft, budget_minor=30_000), name=saved.name, etag=saved.etag)
        campaign = client.drafts.launch(saved)
    """

    def __init__(self, stub: MarketerServiceStub) -> None:
        self._stub = stub

    @staticmethod
    def new_name() -> str:
        """Return a name that no draft has. Its id is also no campaign's, since those are shorter."""
        return f"drafts/{10**14 + secrets.randbelow(9 * 10**14)}"

    def save(
        self,
        draft: Draft,
        *,
        name: str = "",
        etag: str = "",
        base_rates: Sequence[float] = (),
        time_zone: str = "",
        campaign: str = "",
        changes: Sequence[str] = (),
    ) -> SavedDraft:
        """Keep a draft, however unfinished. It is checked only when it is launched, and by then needs an `end_time`.

        Args:
            draft: The campaign so far.
            name: The name of a saved draft to replace. By default a new one is made.
            etag: That draft's `etag` when it was read.
            base_rates: For an experiment's forecast, the share who would convert anyway, for each goal in order.
            time_zone: The IANA name of the time zone in which the console is to show its times.
            campaign: The name of a launched campaign, if the draft holds changes to that.
            changes: The paths of that campaign's fields to take from the draft, such as "creative.title".

        Raises:
            RefusedError: `DRAFT_CHANGED`, if it has changed since it was read, or `DRAFT_LAUNCHED`.
        """
        saved = {
            "name": name or self.new_name(),
            "draft": draft,
            "base_rates": base_rates,
            "time_zone": time_zone,
            "campaign": campaign,
            "changes": changes,
        }
        response = self._stub.SaveDraft(build(pb.SaveDraftRequest, saved_draft=saved, etag=etag))
        return SavedDraft.from_message(response.saved_draft)

    def get(self, name: str) -> SavedDraft:
        """Return the draft with this name, such as "drafts/7".

        Raises:
            NotFoundError: `UNKNOWN_DRAFT`, if you have none.
        """
        return SavedDraft.from_message(self._stub.GetDraft(build(pb.GetDraftRequest, name=name)).saved_draft)

    def list(self) -> Page[SavedDraft]:
        """List your drafts, the last to be changed first."""
        request = pb.ListDraftsRequest(page_size=limits.MAX_PAGE_SIZE)
        return Page(self._stub.ListDrafts, request, "saved_drafts", SavedDraft)

    def delete(self, saved: SavedDraft | str) -> None:
        """Delete a draft.

        Args:
            saved: The draft, or its name.
        """
        self._stub.DeleteDraft(
            build(pb.DeleteDraftRequest, name=saved if isinstance(saved, str) else saved.name)
        )

    def launch(
        self, saved: SavedDraft | str, *, etag: str = "", campaign_etag: str = "", validate_only: bool = False
    ) -> Campaign:
        """Launch a draft exactly as it was read, or make its changes to its campaign. A repeat launches nothing more.

        Args:
            saved: The draft, or its name.
            etag: For a draft that is given by name, its `etag` when it was read.
            campaign_etag: For changes to a campaign, that campaign's `etag`, to refuse if it has been edited since.
            validate_only: True to check and forecast, and launch nothing.

        Raises:
            RefusedError: `DRAFT_CHANGED`, if it has changed since it was read. Also all that `Campaigns.create` does.
            NotFoundError: `UNKNOWN_DRAFT`, if it was deleted, or held changes that an earlier call has already made.
        """
        name, etag = _as_read(saved, etag)
        request = build(
            pb.LaunchDraftRequest,
            name=name,
            etag=etag,
            campaign_etag=campaign_etag,
            validate_only=validate_only,
        )
        return _with_forecast(self._stub.LaunchDraft(request))


class Campaigns:
    """The calls that launch, edit and stop campaigns and read their results, as `client.campaigns`.

    A campaign is named by a `Campaign`, by a name such as "campaigns/4711", or by its id alone.
    """

    def __init__(self, stub: MarketerServiceStub) -> None:
        self._stub = stub

    def create(
        self,
        draft: Draft,
        *,
        request_id: str = "",
        base_rates: Sequence[float] = (),
        validate_only: bool = False,
    ) -> Campaign:
        """Launch a campaign. Unless the operator trusts you, it waits for approval.

        Args:
            draft: The campaign.
            request_id: Your own name for this launch. A later call with the same id and draft returns the same
                campaign, so a whole script can be run again. The client's own retries are safe without it.
            base_rates: For an experiment's forecast, the share who would convert anyway, for each goal in order.
            validate_only: True to check and forecast, and launch nothing.

        Returns:
            The campaign with its `forecast`, which is None if an earlier attempt had launched it.

        Raises:
            InvalidError: If a field is wrong, or there is a `request_id` and the draft has no dates. The error's
                `violations` name every field that is wrong.
            ConflictError: `REQUEST_ID_REUSED`, if the id launched another draft.
            RefusedError: If your terms or the audience do not allow it.
        """
        if request_id and not (draft.start_time or draft.end_time):
            message = "With a request_id, give an end_time, or a repeat would ask for other dates."
            raise InvalidError("BAD_VALUE", message, field="end_time")
        end_time = draft.end_time or (draft.start_time or datetime.now(UTC)) + DEFAULT_DURATION
        request = build(
            pb.CreateCampaignRequest,
            campaign=replace(draft, end_time=end_time),
            request_id=request_id or secrets.token_hex(16),
            base_rates=base_rates,
            validate_only=validate_only,
        )
        return _with_forecast(self._stub.CreateCampaign(request))

    def forecast(self, draft: Draft, *, base_rates: Sequence[float] = ()) -> Forecast:
        """Check a draft and say what to expect of it. It launches nothing, and refuses whatever `create` would.

        Args:
            draft: The campaign.
            base_rates: For an experiment, the share who would convert anyway, for each goal in order.
        """
        forecast = self.create(draft, base_rates=base_rates, validate_only=True).forecast
        assert forecast is not None
        return forecast

    def get(self, campaign: CampaignName) -> Campaign:
        """Return a campaign as it stands now.

        Raises:
            NotFoundError: If you have no such campaign.
        """
        return Campaign.from_message(
            self._stub.GetCampaign(_naming(pb.GetCampaignRequest, campaign)).campaign
        )

    def list(
        self, *, newest_first: bool = False, page_size: int = limits.DEFAULT_PAGE_SIZE, page_token: str = ""
    ) -> Page[Campaign]:
        """List your campaigns.

        Args:
            newest_first: True to start with the newest, and not the oldest.
            page_size: How many to fetch at a time.
            page_token: The `next_page_token` of an earlier page, to go on from there.
        """
        request = build(
            pb.ListCampaignsRequest, newest_first=newest_first, page_size=page_size, page_token=page_token
        )
        return Page(self._stub.ListCampaigns, request, "campaigns", Campaign)

    def update(
        self,
        campaign: CampaignName,
        *,
        etag: str = "",
        validate_only: bool = False,
        **changes: Unpack[Changes],
    ) -> Campaign:
        """Change the named fields of a campaign that has not ended.

        Example:
            campaign = client.campaigns.update(campaign, budget_minor=30_000, title="Two free cups")

        Args:
            campaign: The campaign. Given a `Campaign`, the edit is refused if it has been edited since it was read.
            etag: The same guard for a campaign that is given by name: its `etag` when it was read.
            validate_only: True to check, and return the campaign as it would be, but change nothing.
            **changes: The fields to change, which `Changes` lists.

        Returns:
            The campaign after the change. Use it for the next edit.

        Raises:
            RefusedError: `CAMPAIGN_CHANGED`, if it has been edited since it was read. Read it again.
            InvalidError: If a value is wrong, or a field cannot be changed.
        """
        edited: dict[str, Any] = {"name": _name_of(campaign)}
        parts: dict[str, Any] = {}
        paths = []
        for name, value in changes.items():
            if name not in Changes.__annotations__:
                message = f"{name} cannot be changed. These can: {', '.join(Changes.__annotations__)}."
                raise InvalidError("BAD_UPDATE_MASK", message, field=name)
            if value is None and name != "experiment":  # It would clear the field, and so mean everyone.
                raise InvalidError(
                    "BAD_VALUE", f"{name} cannot be None. Leave it out to keep it.", field=name
                )
            (parts if name in _CREATIVE_FIELDS else edited)[name] = value
            paths.append(f"creative.{name}" if name in _CREATIVE_FIELDS else name)
        if parts and "creative" in edited:
            raise InvalidError(
                "BAD_VALUE", "Give the whole creative or its parts, not both.", field="creative"
            )
        request = build(
            pb.UpdateCampaignRequest,
            campaign={"creative": parts} | edited,
            update_mask={"paths": paths},
            etag=etag or (campaign.etag if isinstance(campaign, Campaign) else ""),
            validate_only=validate_only,
        )
        return Campaign.from_message(self._stub.UpdateCampaign(request).campaign)

    def pause(self, campaign: CampaignName) -> Campaign:
        """Stop showing a campaign for now, and return it. A phone that is offline stops when its catalog expires."""
        response = self._stub.PauseCampaign(_naming(pb.PauseCampaignRequest, campaign))
        return Campaign.from_message(response.campaign)

    def resume(self, campaign: CampaignName) -> Campaign:
        """Show a paused campaign again, and return it."""
        response = self._stub.ResumeCampaign(_naming(pb.ResumeCampaignRequest, campaign))
        return Campaign.from_message(response.campaign)

    def end(self, campaign: CampaignName) -> Campaign:
        """End a campaign for good, and return it. It is billed after its last results."""
        return Campaign.from_message(
            self._stub.EndCampaign(_naming(pb.EndCampaignRequest, campaign)).campaign
        )

    def results(self, campaign: CampaignName) -> CampaignResults:
        """Return a campaign's results: in total, release by release, and for its experiment."""
        return CampaignResults.from_message(self._stub.GetResults(_naming(pb.GetResultsRequest, campaign)))


def _as_read(saved: SavedAudience | SavedDraft | str, etag: str) -> tuple[str, str]:
    """Return the name and the etag of something that is given whole, or by name with this etag."""
    return (saved, etag) if isinstance(saved, str) else (saved.name, saved.etag)


def _with_forecast(response: pb.CreateCampaignResponse | pb.LaunchDraftResponse) -> Campaign:
    forecast = Forecast.from_message(response.forecast) if response.HasField("forecast") else None
    return Campaign.from_message(response.campaign, forecast=forecast)


def _name_of(campaign: CampaignName) -> str:
    if isinstance(campaign, Campaign):
        return campaign.name
    return str(campaign) if "/" in str(campaign) else f"campaigns/{campaign}"


def _naming(kind: type[Request], campaign: CampaignName) -> Request:
    return build(kind, name=_name_of(campaign))
