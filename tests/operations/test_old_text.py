"""Text that an earlier version stored keeps working, and the same text cannot come in anew."""

import pytest

from horoball import text
from horoball.v1 import operator_pb2 as pb
from horoball.v1.catalog_pb2 import Creative
from horoball.wire.public import encode_schema
from horoball_sdk.testing import schema_of
from tests.server.coordinator.test_campaigns import create, titles, update

ODD = "\u2067Roastery"


def test_an_old_campaign_and_payee_can_be_shown_edited_blocked_and_revoked(world):
    with pytest.MonkeyPatch.context() as earlier:
        earlier.setattr(text, "REFUSED", text._REFUSED_IN_STORE)
        name = create(world, world.draft(sponsor=ODD, creative=Creative(title=ODD))).campaign.name
        world.operator.CreateEnrolmentCodes(pb.CreateEnrolmentCodesRequest(payees=[ODD]))
    phone = world.phone("Espresso")
    update(world, name, "budget_minor", budget_minor=2_000_000)
    assert titles(phone) == [ODD]
    phone.block_sponsor(ODD)
    assert titles(phone) == []
    assert not world.operator.RevokeDevices(pb.RevokeDevicesRequest(payees=[ODD])).unknown_payees


def test_new_text_is_refused_at_every_door(world, refused):
    name = world.launch()
    schema = encode_schema(schema_of([f"Food > {ODD}"]))
    for call in (
        lambda: create(world, world.draft(sponsor=ODD)),
        lambda: create(world, world.draft(creative=Creative(title="A", body=ODD))),
        lambda: update(world, name, "creative.title", creative=Creative(title=ODD)),
        lambda: update(world, name, "sponsor", sponsor="\u200b"),
        lambda: world.operator.CreateEnrolmentCodes(pb.CreateEnrolmentCodesRequest(payees=[ODD])),
        lambda: world.operator.CreateApiKey(pb.CreateApiKeyRequest(role="marketer", holder=ODD)),
        lambda: world.operator.UpdateSchema(pb.UpdateSchemaRequest(schema=schema)),
    ):
        with refused("BAD_TEXT"):
            call()


def test_an_old_holder_and_payee_can_be_given_a_new_key_and_code(world):
    def issue():
        key = world.operator.CreateApiKey(pb.CreateApiKeyRequest(role="marketer", holder=ODD))
        return key, world.operator.CreateEnrolmentCodes(pb.CreateEnrolmentCodesRequest(payees=[ODD]))

    with pytest.MonkeyPatch.context() as earlier:
        earlier.setattr(text, "REFUSED", text._REFUSED_IN_STORE)
        old, _ = issue()
    world.operator.RevokeApiKey(pb.RevokeApiKeyRequest(name=old.api_key.name))
    key, issued = issue()
    assert (key.api_key.holder, len(issued.codes)) == (ODD, 1)
