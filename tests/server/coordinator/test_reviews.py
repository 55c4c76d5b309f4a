"""The operator's control over what reaches the catalog, and under whose name."""

import pytest

from horoball.v1 import marketer_pb2, operator_pb2
from horoball.v1.campaign_pb2 import Campaign, Review
from horoball.wire.catalog import timestamp
from tests.harness import DAY
from tests.server.coordinator.test_campaigns import get, measure, results, titles, update


@pytest.fixture
def newcomer(world):
    """The world, with a marketer who is not trusted in place of its own."""
    world.first = world.marketer
    world.marketer = world.new_marketer("newcomer")
    return world


def approve(world, name, etag=None):
    request = operator_pb2.ApproveCampaignRequest(name=name, etag=etag or get(world, name).review.etag)
    return world.operator.ApproveCampaign(request).campaign


def reject(world, name, reason="No prices in titles.", etag=None):
    etag = etag or get(world, name).review.etag
    request = operator_pb2.RejectCampaignRequest(name=name, etag=etag, reason=reason)
    return world.operator.RejectCampaign(request).campaign


def take_down(world, name, reason="Misleading."):
    return world.operator.TakeDownCampaign(
        operator_pb2.TakeDownCampaignRequest(name=name, reason=reason)
    ).campaign


def resume(world, name):
    return world.marketer.ResumeCampaign(marketer_pb2.ResumeCampaignRequest(name=name)).campaign


def listed(world, **filters):
    return [
        campaign.name
        for campaign in world.operator.ListAllCampaigns(
            operator_pb2.ListAllCampaignsRequest(**filters)
        ).campaigns
    ]


def assign(world, sponsor, marketer):
    world.operator.AssignSponsor(operator_pb2.AssignSponsorRequest(sponsor=sponsor, marketer=marketer))


def experiment(second_title):
    variants = [{"creative": {"title": title}} for title in ("One", second_title)]
    return {"variants": variants, "goals": [{"event": "visit"}]}


def test_a_new_marketers_campaign_reads_as_paused_and_is_shown_once_approved(newcomer):
    world = newcomer
    phone = newcomer.phone("Espresso")
    name = world.launch()
    other = world.launch(by=world.first, sponsor="First", creative={"title": "First"})
    waiting = resume(world, name)
    assert (waiting.state, waiting.review.state) == (Campaign.STATE_IN_REVIEW, Review.STATE_WAITING)
    assert (waiting.state_note, waiting.review.runs_once_approved) == (
        "It waits for the operator's approval.",
        True,
    )
    assert (titles(phone), listed(world, waiting=True), listed(world)) == (["First"], [name], [name, other])
    assert listed(world, marketer="marketer") == listed(world, name=other) == [other]
    world.clock.advance(days=2)
    approved = approve(world, name)
    assert (approved.state, approved.start_time.seconds) == (Campaign.STATE_ACTIVE, world.clock.now())
    assert (sorted(titles(phone)), listed(world, waiting=True)) == (["First", "Free cup"], [])
    assert approve(world, name).review == approved.review


@pytest.mark.parametrize(
    ("path", "fields"),
    [("creative.link", {"creative": {"link": "https://example.org"}}), ("sponsor", {"sponsor": "Cafe"})],
)
def test_an_edit_of_what_is_shown_waits_and_voids_the_operators_look(newcomer, refused, path, fields):
    world = newcomer
    phone = newcomer.phone("Espresso")
    read = approve(world, name := world.launch())
    assert update(world, name, "budget_minor", budget_minor=2_000_000).state == Campaign.STATE_ACTIVE
    update(world, name, path, **fields)
    with refused("CAMPAIGN_CHANGED"):
        approve(world, name, read.review.etag)
    resume(world, name)
    assert titles(phone) == []
    approve(world, name)
    assert titles(phone) == ["Free cup"]


def test_a_decision_can_be_repeated_and_overrules_none_that_its_operator_has_not_read(newcomer, refused):
    world = newcomer
    name = world.launch()
    while_waiting = get(world, name).review.etag
    rejected = reject(world, name, "Untrue.", while_waiting).review
    with refused("CAMPAIGN_CHANGED", field="etag"):
        approve(world, name, while_waiting)
    with refused("CAMPAIGN_CHANGED", field="etag"):
        reject(world, name, "Too loud.", while_waiting)
    assert reject(world, name, "Untrue.", while_waiting).review == rejected
    approved = approve(world, name, rejected.etag).review
    with refused("CAMPAIGN_CHANGED", field="etag"):
        reject(world, name, "Untrue.", rejected.etag)
    assert approve(world, name, rejected.etag).review == approved


def test_an_approval_is_no_repeat_once_a_trusted_marketer_has_edited_the_campaign(world, refused):
    name = world.launch()
    read = get(world, name).review
    update(world, name, "creative.title", creative={"title": "A cup"})
    with refused("CAMPAIGN_CHANGED"):
        approve(world, name, read.etag)


def test_an_edit_of_a_later_variant_waits_too(newcomer):
    world = newcomer
    name = world.launch(
        creative=None, experiment=experiment("Two"), start_time=timestamp(world.clock.now() + 3 * DAY)
    )
    approve(world, name)
    assert (
        update(world, name, "experiment", experiment=experiment("Three")).review.state == Review.STATE_WAITING
    )


def test_approval_does_not_undo_a_pause(newcomer):
    name = newcomer.launch()
    paused = newcomer.marketer.PauseCampaign(marketer_pb2.PauseCampaignRequest(name=name)).campaign
    assert (paused.review.runs_once_approved, approve(newcomer, name).state) == (False, Campaign.STATE_PAUSED)


def test_a_rejected_campaign_waits_again_after_an_edit_even_of_a_trusted_marketer(world, refused):
    phone = world.phone("Espresso")
    name = world.launch()
    with refused("BAD_TEXT", field="reason"):
        reject(world, name, " ")
    reject(world, name)
    assert (resume(world, name).state_note, titles(phone)) == (
        "The operator rejected it: No prices in titles.",
        [],
    )
    edited = update(world, name, "creative.title", creative={"title": "A cup"})
    assert (edited.review.state, edited.review.reason, titles(phone)) == (Review.STATE_WAITING, "", [])


def test_trust_approves_what_waits_unless_it_was_rejected_or_its_name_has_gone(newcomer):
    world = newcomer
    names = [world.launch(sponsor=sponsor) for sponsor in ("Cafe", "Cafe", "Bakery")]
    reject(world, names[1])
    world.launch(by=world.first, sponsor="BAKERY")  # A campaign that waits holds no name.
    assert world.set_terms("newcomer", trusted=True).sponsors == ["Cafe"]
    states = [get(world, name).review.state for name in (*names, world.launch())]
    assert states == [
        Review.STATE_APPROVED,
        Review.STATE_REJECTED,
        Review.STATE_REJECTED,
        Review.STATE_APPROVED,
    ]


def test_a_campaign_that_was_never_approved_is_in_no_round_and_costs_nothing(newcomer, refused):
    world = newcomer
    ended, lapsed, removed = (world.launch() for _ in range(3))
    world.clock.advance(days=3)
    world.settle()
    assert (list(world.status().rounds), results(world, lapsed).HasField("next_results_time")) == ([], False)
    assert update(world, ended, "budget_minor", budget_minor=1_000).budget_minor == 1_000
    world.marketer.EndCampaign(marketer_pb2.EndCampaignRequest(name=ended))
    take_down(world, removed)
    world.clock.advance(days=8)
    with refused("CAMPAIGN_ENDED"):
        approve(world, lapsed)
    world.settle()
    for name in ended, lapsed, removed:
        assert (get(world, name).state, get(world, name).billed_minor) == (Campaign.STATE_SETTLED, 0)


def test_a_campaign_that_was_taken_down_stays_down_and_is_billed_for_what_it_delivered(exact_world, refused):
    world = exact_world()
    phones = [world.phone("Espresso") for _ in range(3)]
    name = world.launch()
    for phone in phones:
        phone.sync()
        phone.accept(phone.offers()[0])
    down = take_down(world, name)
    assert (down.state, down.state_note) == (Campaign.STATE_ENDED, "The operator took it down: Misleading.")
    assert (take_down(world, name, "Again."), titles(world.phone("Espresso"))) == (down, [])
    for undo in resume, approve, lambda *given: update(*given, "size"):
        with refused("CAMPAIGN_TAKEN_DOWN"):
            undo(world, name)
    for _ in range(2):
        world.clock.advance(days=2)
        measure(world, phones)
    world.clock.advance(days=30)
    measure(world, phones)
    [settled] = world.marketer.ListCampaigns(marketer_pb2.ListCampaignsRequest()).campaigns
    assert (settled.state, settled.billed_minor, settled.review.reason) == (
        Campaign.STATE_SETTLED,
        30,
        "Misleading.",
    )
    assert (settled.total, settled.total.spend_minor.estimate) == (results(world, name).total, 30)


def test_a_copy_of_what_was_taken_down_waits_for_approval(world):
    take_down(world, world.launch())
    assert get(world, world.launch()).review.state == Review.STATE_WAITING


@pytest.mark.parametrize("starts_in", [0, 600])
def test_a_budget_cannot_be_cut_below_what_phones_catalogs_may_deliver(world, refused, starts_in):
    for phone in [world.phone("Espresso") for _ in range(4)]:
        phone.sync()
    world.clock.advance(days=1)
    world.settle()
    name = world.launch(start_time=timestamp(world.clock.now() + starts_in))
    with refused("BUDGET_ALREADY_SPENT"):
        update(world, name, "budget_minor", budget_minor=10)


def test_a_name_and_its_lookalikes_are_one_marketers_until_the_operator_assigns_them(world, refused):
    rival = world.new_marketer("rival", trusted=True)
    first = world.launch()
    world.launch(sponsor="ROASTERY")
    for sponsor in "Roastery", "R0ast-ery", "ʀᴏᴀꜱᴛᴇʀʏ":
        with refused("SPONSOR_TAKEN", field="sponsor"):
            world.launch(by=rival, sponsor=sponsor)
    renaming = {"campaign": {"name": world.launch(by=rival, sponsor="Rival"), "sponsor": "roastery"}}
    with refused("SPONSOR_TAKEN"):
        rival.UpdateCampaign(
            marketer_pb2.UpdateCampaignRequest(**renaming, update_mask={"paths": ["sponsor"]})
        )
    with refused("BAD_TEXT", field="sponsor"):
        world.launch(sponsor="\u200b")
    with refused("UNKNOWN_MARKETER"):
        assign(world, "Roastery", "nobody")
    assign(world, "Roastery", "rival")
    world.launch(by=rival)
    with refused("SPONSOR_TAKEN"):
        world.launch()
    with refused("SPONSOR_TAKEN"):
        update(world, first, "creative.title", creative={"title": "Still"})
    assert update(world, first, "size", size=0).state == Campaign.STATE_ACTIVE
    assign(world, "Rival", "")
    world.launch(sponsor="Rival")


def test_a_newcomer_cannot_fill_the_platform_with_campaigns_that_wait(newcomer, refused, monkeypatch):
    monkeypatch.setattr("horoball.limits.MAX_UNAPPROVED_CAMPAIGNS", 1)
    name = newcomer.launch()
    with refused("TOO_MANY_CAMPAIGNS"):
        newcomer.launch()
    approve(newcomer, name)
    newcomer.launch()


def test_a_campaign_that_ended_unapproved_can_be_settled_by_its_marketer(world):
    newcomer = world.new_marketer("newcomer")
    name = world.launch(by=newcomer)
    world.clock.advance(days=11)
    for _ in range(2):
        ended = newcomer.EndCampaign(marketer_pb2.EndCampaignRequest(name=name)).campaign
        assert (ended.state, ended.billed_minor) == (ended.STATE_SETTLED, 0)
