"""The catalog's size, each marketer's share of it, and its batches."""

import pytest

from horoball import limits
from horoball.v1 import marketer_pb2 as pb
from horoball.v1 import operator_pb2
from horoball.v1.catalog_pb2 import Creative
from horoball.wire.catalog import decode_catalog
from horoball_sdk.sync.result import METERED_BYTES
from horoball_server.coordinator.workflows.catalog import BATCH_SECONDS

LONG = Creative(title="Free cup", body="x" * 1_000)


@pytest.fixture
def small(world, monkeypatch):
    """A world whose catalog holds five long campaigns, and each marketer's share three."""
    monkeypatch.setattr(limits, "MAX_CATALOG_BYTES", 6_000)
    monkeypatch.setattr(limits, "MAX_CATALOG_BYTES_PER_MARKETER", 3_600)
    return world


def published(world):
    [phone] = world.raw_phones(1)
    return decode_catalog(world.transport.download(phone.call, phone.check_in().catalog_digest))


def test_a_phone_on_mobile_data_takes_the_largest_catalog():
    assert limits.MAX_CATALOG_BYTES <= METERED_BYTES


def test_one_marketer_cannot_fill_the_catalog(small, refused):
    names = [small.launch(creative=LONG) for _ in range(3)]
    small.marketer.PauseCampaign(pb.PauseCampaignRequest(name=names[0]))
    with refused("CATALOG_SHARE_FULL"):
        small.marketer.CreateCampaign(
            pb.CreateCampaignRequest(campaign=small.draft(creative=LONG), validate_only=True)
        )
    other = small.new_marketer("other", trusted=True)
    for _ in range(2):
        small.launch(by=other, sponsor="Other", creative=LONG)
    with refused("CATALOG_FULL"):
        small.launch(by=other, sponsor="Other", creative=LONG)
    small.marketer.ResumeCampaign(pb.ResumeCampaignRequest(name=names[0]))
    small.marketer.EndCampaign(pb.EndCampaignRequest(name=names[1]))
    small.launch(by=other, sponsor="Other", creative=LONG)


def test_campaigns_that_wait_for_review_take_no_room_from_others(small, refused):
    waiting = [
        small.launch(by=small.new_marketer(f"new {number}"), sponsor=name, creative=LONG)
        for number, name in enumerate(["Ash", "Birch", "Cedar"])
    ]
    for _ in range(3):
        small.launch(creative=LONG)
    for number in range(3):
        small.set_terms(f"new {number}", trusted=True)
    small.clock.advance(seconds=BATCH_SECONDS)
    small.settle()
    listed = {f"campaigns/{listing.campaign_id}" for listing in published(small)}
    assert [name in listed for name in waiting] == [True, True, False]


def test_a_catalog_that_is_already_too_large_can_be_kept_and_made_smaller(world, monkeypatch, refused):
    names = [world.launch(creative=LONG) for _ in range(3)]
    for limit in "MAX_CATALOG_BYTES", "MAX_CATALOG_BYTES_PER_MARKETER":
        monkeypatch.setattr(limits, limit, 100)

    def update(**fields):
        request = pb.UpdateCampaignRequest(
            campaign={"name": names[0], **fields}, update_mask={"paths": fields}
        )
        world.marketer.UpdateCampaign(request)

    update(budget_minor=2_000_000)
    update(creative=Creative(title="Short"))
    with refused("CATALOG_SHARE_FULL"):
        update(creative=LONG)
    world.marketer.PauseCampaign(pb.PauseCampaignRequest(name=names[1]))


def test_what_is_stored_grows_with_the_catalog_and_not_with_its_square(world, query):
    def stored():
        return query(world, "coordinator", "SELECT sum(length(content)) FROM blobs")[0][0]

    before = stored()
    names = []
    for _ in range(100):
        names.append(world.launch(creative=LONG))
        world.server.jobs.step_if_due("catalog")
    assert 10 < len(published(world)) < 100
    world.clock.advance(seconds=BATCH_SECONDS)
    world.settle()
    assert len(published(world)) == len(names)
    assert stored() - before < 500_000  # A catalog for each change would be 5.4 MB.


def test_a_takedown_does_not_wait_and_a_restart_loses_no_change(small):
    names = [small.launch(creative=LONG) for _ in range(3)]
    assert len(published(small)) == 2
    small.restart_coordinator()
    assert len(published(small)) == 3
    small.operator.TakeDownCampaign(operator_pb2.TakeDownCampaignRequest(name=names[0], reason="Untrue"))
    assert len(published(small)) == 2
    small.marketer.PauseCampaign(pb.PauseCampaignRequest(name=names[1]))
    small.marketer.EndCampaign(pb.EndCampaignRequest(name=names[0]))  # It gives no way past the batches.
    assert len(published(small)) == 2
