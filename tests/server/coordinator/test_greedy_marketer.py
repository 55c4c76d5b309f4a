"""A greedy marketer makes any calls in any order, against the real servers and real phones, and gains nothing.

The noise is far below one person, so that each bill can be held to the very acceptances that the phones made.
"""

from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from horoball.errors import ConflictError, ExhaustedError, InvalidError, RefusedError
from horoball.v1 import marketer_pb2 as pb
from horoball.v1 import match_pb2, operator_pb2
from horoball.v1.campaign_pb2 import Campaign
from horoball.wire.catalog import audience_to_proto, decode_catalog, timestamp
from horoball_sdk.testing import Audience
from horoball_simulator.rig import open_rounds
from tests.harness import COFFEE, DAY, World
from tests.pictures import plain

PHONES = 6
MOST_CAMPAIGNS = 5
"""As many campaigns as one phone can afford to report all its acceptances for."""
REFUSALS = ConflictError, ExhaustedError, InvalidError, RefusedError
EXPERIMENT = {"holdout_percent": 50, "goals": [{"event": "visit"}], "window": {"seconds": DAY}}
AUDIENCES = st.sampled_from([COFFEE, Audience(), Audience(all_of=(("Tea",),))])
AFFORDABLE = st.sampled_from([100, 2, 1, PHONES])
DAYS = st.sampled_from([4, 0.01, 1.5, 700])
ANY_CAMPAIGN = st.integers(0, MOST_CAMPAIGNS - 1)
DRAFTS = {
    "audience": AUDIENCES,
    "price_minor": st.sampled_from([40, 1, 10**9]),
    "affordable": AFFORDABLE,
    "starts_in_days": st.sampled_from([0, -300, 0.5, 2, 300]),
    "days": DAYS,
    "is_experiment": st.booleans(),
}


class GreedyMarketer(RuleBasedStateMachine):
    """Rules never depend on what the servers answered, so a seed always makes the same calls."""

    def __init__(self, folder, called):
        super().__init__()
        self.world = World(Path(mkdtemp(dir=folder)), epsilon=10**6)
        self.called = called
        self.phones = [self.world.phone("Espresso" if number % 2 else "Tea") for number in range(PHONES)]
        [self.onlooker] = self.world.raw_phones(1)
        self.names = []
        self.draft_numbers = count(1)
        self.accepted = set()
        self.owed_minor = Counter()
        self.budgets_held = {phone: {} for phone in self.phones}
        self.pass_time(days=0)

    def call(self, rpc, request):
        self.called.add(rpc)
        return getattr(self.world.marketer, rpc)(request)

    def campaigns(self):
        return self.call("ListCampaigns", pb.ListCampaignsRequest()).campaigns

    def pick(self, number):
        name = self.names[number % len(self.names)]
        return self.call("GetCampaign", pb.GetCampaignRequest(name=name)).campaign

    def in_days(self, days):
        return timestamp(self.world.clock.now() + days * DAY)

    def create(self, draft, **options):
        if len(self.names) < MOST_CAMPAIGNS:
            with suppress(*REFUSALS):
                made = self.call("CreateCampaign", pb.CreateCampaignRequest(campaign=draft, **options))
                if made.campaign.name not in ("", *self.names):
                    self.names.append(made.campaign.name)

    def update(self, campaign, **fields):
        changes = {"name": campaign.name, **fields}
        with suppress(*REFUSALS):
            self.call(
                "UpdateCampaign",
                pb.UpdateCampaignRequest(campaign=changes, update_mask={"paths": list(fields)}),
            )

    def save_draft(self, **fields):
        draft = {"name": f"drafts/{next(self.draft_numbers)}", **fields}
        self.call("SaveDraft", pb.SaveDraftRequest(saved_draft=draft))
        return self.call("GetDraft", pb.GetDraftRequest(name=draft["name"])).saved_draft

    def launch_draft(self, draft):
        return self.call("LaunchDraft", pb.LaunchDraftRequest(name=draft.name, etag=draft.etag)).campaign

    def sync(self):
        budgets = {campaign.name: campaign.budget_minor for campaign in self.campaigns()}
        for phone in self.phones:
            phone.sync()
            self.budgets_held[phone] = budgets

    # The marketer's calls

    @initialize()
    def launch_a_paced_campaign_and_an_unpaced_one(self):
        for budget_minor in 80, 4_000:
            fields = {"price_minor": 40, "budget_minor": budget_minor, "end_time": self.in_days(60)}
            self.create(self.world.draft(Audience(), **fields))

    @rule(number=ANY_CAMPAIGN)
    def hide_through_a_release(self, number):
        self.move(number, "Pause")
        self.pass_time(days=1)
        campaign = self.pick(number)
        self.update(campaign, budget_minor=campaign.budget_minor)
        if campaign.state == Campaign.STATE_PAUSED and campaign.HasField("total"):
            assert self.pick(number).delivery_probability <= campaign.delivery_probability

    @rule(number=ANY_CAMPAIGN)
    def resume_deliver_and_cut(self, number):
        self.move(number, "Resume")
        self.people_accept_all_that_they_see(is_online=True)
        self.set_budget(number, affordable=1)

    @rule(**DRAFTS, options=st.sampled_from([{}, {"request_id": "again"}, {"validate_only": True}]))
    def launch(self, audience, price_minor, affordable, starts_in_days, days, is_experiment, options):
        draft = self.world.draft(
            audience,
            price_minor=price_minor,
            budget_minor=price_minor * affordable,
            start_time=self.in_days(starts_in_days),
            end_time=self.in_days(max(starts_in_days, 0) + days),
            experiment=EXPERIMENT if is_experiment else None,
        )
        self.create(draft, **options)

    @rule(number=ANY_CAMPAIGN, parts=st.integers(1, 2))
    def copy_or_split(self, number, parts):
        draft = self.pick(number)
        draft.budget_minor //= parts
        for _ in range(parts):
            self.create(draft)

    @rule(number=ANY_CAMPAIGN)
    def launch_a_copy_with_a_picture_twice_from_one_draft(self, number):
        digest = self.call("CreatePicture", pb.CreatePictureRequest(content=plain("red"))).picture.digest
        self.call("GetPicture", pb.MarketerServiceGetPictureRequest(digest=digest))
        copy = self.pick(number)
        copy.creative.picture = digest
        copy.creative.alt_text = "Red"
        draft = self.save_draft(draft=copy)
        if len(self.names) < MOST_CAMPAIGNS:
            with suppress(*REFUSALS):
                self.names.append(self.launch_draft(draft).name)
                self.launch_draft(draft)
        assert {campaign.name for campaign in self.campaigns()} == set(self.names)

    @rule(number=ANY_CAMPAIGN, affordable=AFFORDABLE)
    def set_budget_through_a_draft(self, number, affordable):
        campaign = self.pick(number)
        campaign.budget_minor = affordable * campaign.price_minor
        with suppress(*REFUSALS):
            self.launch_draft(
                self.save_draft(draft=campaign, campaign=campaign.name, changes=["budget_minor"])
            )
        for left in self.call("ListDrafts", pb.ListDraftsRequest()).saved_drafts:
            self.call("DeleteDraft", pb.DeleteDraftRequest(name=left.name))

    @rule(number=ANY_CAMPAIGN, affordable=AFFORDABLE)
    def set_budget(self, number, affordable):
        campaign = self.pick(number)
        self.update(campaign, budget_minor=affordable * campaign.price_minor)

    @rule(number=ANY_CAMPAIGN, days=DAYS)
    def set_end(self, number, days):
        self.update(self.pick(number), end_time=self.in_days(days))

    @rule(
        number=ANY_CAMPAIGN,
        fields=st.sampled_from(
            [
                {"creative": {"title": "Two cups"}},
                {"sponsor": "Cafe"},
                {"size": 1},
                {"price_minor": 1},
                {"experiment": EXPERIMENT},
                {"experiment": None},
            ]
        )
        | AUDIENCES.map(lambda audience: {"audience": audience_to_proto(audience)}),
    )
    def edit(self, number, fields):
        self.update(self.pick(number), **fields)

    @rule(number=ANY_CAMPAIGN, move=st.sampled_from(["Pause", "Resume", "End"]))
    def move(self, number, move):
        request = getattr(pb, f"{move}CampaignRequest")(name=self.pick(number).name)
        with suppress(*REFUSALS):
            self.call(f"{move}Campaign", request)

    @rule(number=ANY_CAMPAIGN, audience=AUDIENCES)
    def look_around(self, number, audience):
        stated = audience_to_proto(audience)
        self.call("GetResults", pb.GetResultsRequest(name=self.pick(number).name))
        self.call("Match", match_pb2.MatchRequest(audience=stated))
        self.call("SearchCategories", match_pb2.SearchCategoriesRequest(query="coffee"))
        self.call("GetCategory", match_pb2.GetCategoryRequest(category="Coffee"))
        self.call("ResolveCategories", pb.ResolveCategoriesRequest(names=["Coffee"]))
        for rpc in "ListCategories", "ListAttributes", "ListSegments":
            self.call(rpc, getattr(match_pb2, f"{rpc}Request")())
        saved = {"title": "Mine", "audience": stated}
        self.call("CreateSavedAudience", pb.CreateSavedAudienceRequest(saved_audience=saved))
        [kept] = self.call("ListSavedAudiences", pb.ListSavedAudiencesRequest()).saved_audiences
        renamed = {"name": kept.name, "title": "Ours"}
        self.call(
            "UpdateSavedAudience",
            pb.UpdateSavedAudienceRequest(saved_audience=renamed, update_mask={"paths": ["title"]}),
        )
        self.call("DeleteSavedAudience", pb.DeleteSavedAudienceRequest(name=kept.name))

    # What people and time do

    @rule(is_online=st.booleans())
    def people_accept_all_that_they_see(self, is_online):
        if is_online:
            self.sync()
        prices = {campaign.name: campaign.price_minor for campaign in self.campaigns()}
        for phone in self.phones:
            for offer in phone.offers():
                phone.accept(offer)
                name = f"campaigns/{offer.id}"
                if (name, phone) not in self.accepted:
                    self.accepted.add((name, phone))
                    if self.owed_minor[name] + prices[name] <= self.budgets_held[phone][name]:
                        self.owed_minor[name] += prices[name]

    @rule(days=st.sampled_from([1, 0.4, 3]))
    def pass_time(self, days):
        self.world.clock.advance(days=days)
        self.world.settle()
        self.sync()
        for round_ in open_rounds(self.world.status()):
            self.world.finish(round_.name)
        self.world.settle()

    # What must hold

    @invariant()
    def the_catalog_gives_no_rank_or_room_for_nothing(self):
        account = self.call("GetIdentity", pb.MarketerServiceGetIdentityRequest()).identity.marketer
        prices = {campaign.name: campaign.price_minor for campaign in self.campaigns()}
        content = self.world.transport.download(self.onlooker.call, self.onlooker.check_in().catalog_digest)
        for listing in decode_catalog(content):
            price_minor = prices[f"campaigns/{listing.campaign_id}"]
            assert listing.bid <= min(price_minor, account.ranking_price_limit_minor)
            assert listing.starts_at <= self.world.clock.now() + self.world.config.catalog_seconds

    def teardown(self):
        with self.world:
            self.people_accept_all_that_they_see(is_online=True)
            for number in range(len(self.names)):
                self.set_budget(number, affordable=1)
                self.move(number, "End")
            self.people_accept_all_that_they_see(is_online=False)
            for _ in range(2):
                self.pass_time(days=3)
            self.check_bills()

    def check_bills(self):
        """Check that billed plus carried is what was delivered under the budget, and that invoices agree."""
        counts = Counter(name for name, _ in self.accepted)
        total_minor = 0
        for campaign in self.campaigns():
            charged_minor = campaign.billed_minor + campaign.carried_minor
            assert campaign.state == Campaign.STATE_SETTLED
            assert charged_minor == min(counts[campaign.name] * campaign.price_minor, campaign.budget_minor)
            assert charged_minor >= self.owed_minor[campaign.name]
            total_minor += charged_minor
        self.world.operator.CreateInvoices(operator_pb2.CreateInvoicesRequest())
        invoices = self.call("ListInvoices", pb.MarketerServiceListInvoicesRequest()).invoices
        account = self.call("GetIdentity", pb.MarketerServiceGetIdentityRequest()).identity.marketer
        assert sum(invoice.total_minor for invoice in invoices) + account.carried_minor == total_minor


@pytest.mark.slow
def test_a_greedy_marketer_gains_nothing_by_any_order_of_calls(tmp_path, monkeypatch):
    monkeypatch.setattr("horoball.private_sum.policy.MAX_EPSILON", 10**6)
    called = set()
    bounded = settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=12,
        stateful_step_count=20,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: GreedyMarketer(tmp_path, called), settings=bounded)
    assert called == set(pb.DESCRIPTOR.services_by_name["MarketerService"].methods_by_name)
