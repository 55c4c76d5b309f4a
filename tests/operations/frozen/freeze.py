"""Freeze a small deployment and a phone as this version stores them, for every later version to open.

    python -m tests.operations.frozen.freeze

Run it once for each release, and never change a folder that has shipped. Each database is an SQL dump. The
keys and the credentials in them belong to nothing else. The vaults' secrets are not kept, so a thawed server is
like one that was restored from a backup.
"""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from horoball.v1 import campaign_pb2, marketer_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import audience_to_proto, timestamp
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_server.learning.generator import critic_round
from tests.harness import COFFEE, World
from tests.operations import books
from tests.pictures import plain

SETTINGS = {"start_cohort": 2, "target_cohort": 2, "dimensions": 2}


class Offline(GrpcTransport):
    def upload(self, call, report):
        self.close()
        super().upload(call, report)


def freeze(world, out):
    """A trained model, an invoice, a carried sum, people's shares, a campaign with a picture and a translation, an
    experiment, one that waits for review, one that was taken down, a draft, a saved audience, a payout, a purchase,
    and a round of results with one report in and one queued.
    """
    names = "phone", "other"
    phones = [world.phone("Espresso", "Jazz", name=name) for name in names]
    phones[0].set_attribute("age", "young")
    for phone in phones:
        phone.sync()
    world.settle()
    for _ in range(world.status().steps_planned):
        for phone in phones:
            phone.sync()
        world.settle()
    world.launch(end_time=timestamp(world.clock.now() + 60))
    world.clock.advance(seconds=120)
    for _ in range(2):
        world.settle()
        for phone in phones:
            phone.sync()
    books.settle(world, world.launch(), 100)
    books.settle(world, world.launch(), 7)
    books.receive(world, *books.invoice(world))
    campaign = world.launch(creative=illustrated(world))
    draft = {"name": "drafts/1", "draft": {"creative": {"title": "Half written"}}}
    world.marketer.SaveDraft(marketer_pb2.SaveDraftRequest(saved_draft=draft))
    world.launch(experiment={"holdout_percent": 50, "goals": [{"event": "visit"}]})
    world.operator.TakeDownCampaign(pb.TakeDownCampaignRequest(name=world.launch(), reason="Misleading"))
    world.launch(by=world.new_marketer("newcomer", credit_limit_minor=10**7), sponsor="Tearoom")
    saved = {"title": "Coffee", "audience": audience_to_proto(COFFEE)}
    world.marketer.CreateSavedAudience(marketer_pb2.CreateSavedAudienceRequest(saved_audience=saved))
    world.operator.CreatePayout(pb.CreatePayoutRequest(payout_id="first"))
    phones[0].sync()
    [offer] = (offer for offer in phones[0].offers() if f"campaigns/{offer.id}" == campaign)
    phones[0].record_event("visit")
    phones[0].record_purchase("Espresso", amount_minor=350, id="receipt-1")
    phones[0].mark_shown(offer)
    phones[0].accept(offer)
    world.clock.advance(seconds=1)
    round_ = world.open_results()
    phones[1].sync()
    world.open_profile("phone", transport=Offline(world.app.coordinator)).sync()

    facts = {
        "time": world.clock.now(),
        "deployment": world.app.deployment,
        "campaign": campaign,
        "round": round_,
        "earned_minor": world.operator.GetAccounts(pb.GetAccountsRequest()).earned_minor,
        "epsilon_spent": phones[0].privacy().epsilon_spent,
        "held": held(world, phones[0]),
    }
    out.mkdir()
    shutil.copyfile(world.coordinator.folder.log_path, out / "decisions.log")
    (out / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
    for role, path in databases(world).items():
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(":memory:")) as database:
            source.backup(database)
            if role != "phone":
                database.execute("UPDATE vault SET keyring = NULL")
            [(number,)] = database.execute("PRAGMA user_version")
            lines = [*database.iterdump(), f"PRAGMA user_version = {number};"]
        (out / f"{role}.sql").write_text("\n".join(lines) + "\n")


def illustrated(world):
    picture = world.marketer.CreatePicture(marketer_pb2.CreatePictureRequest(content=plain("red"))).picture
    creative = world.draft().creative
    creative.picture = picture.digest
    creative.alt_text = "A cup"
    creative.language = "en"
    creative.translations.add(language="de", title="Gratis Tasse", alt_text="Eine Tasse")
    return creative


def held(world, phone):
    """What releases after the first can store, as its users read it. Each release's facts have the keys it knew."""
    accounts = world.operator.GetAccounts(pb.GetAccountsRequest())
    campaigns = world.marketer.ListCampaigns(marketer_pb2.ListCampaignsRequest()).campaigns
    drafts = world.marketer.ListDrafts(marketer_pb2.ListDraftsRequest()).saved_drafts
    invoices = world.operator.ListInvoices(pb.OperatorServiceListInvoicesRequest()).invoices
    marketers = world.operator.ListMarketers(pb.ListMarketersRequest()).marketers
    saved = world.marketer.ListSavedAudiences(marketer_pb2.ListSavedAudiencesRequest()).saved_audiences
    exported = json.loads(phone.export())
    return {
        "invoices": [[invoice.name, invoice.total_minor, len(invoice.lines)] for invoice in invoices],
        "marketers": [
            [marketer.holder, marketer.trusted, marketer.credit_limit_minor] for marketer in marketers
        ],
        "saved_audiences": [audience.title for audience in saved],
        "arms": [experiment["arm"] for experiment in exported["experiments"]],
        "actions": [action["event"] for action in exported["actions"]],
        "wallet": [coupon["coupon_code"] for coupon in exported["wallet"]],
        "carried_minor": dict(accounts.carried_minor),
        "share_minor": accounts.share_minor,
        "states": [campaign_pb2.Campaign.State.Name(campaign.state) for campaign in campaigns],
        "translations": [text.title for campaign in campaigns for text in campaign.creative.translations],
        "drafts": [saved.draft.creative.title for saved in drafts],
        "purchases": [purchase.id for purchase in phone.purchases()],
        "picture_bytes": [len(phone.picture(offer)) for offer in phone.wallet() if offer.picture],
    }


def databases(world):
    servers = {role: getattr(world.deployment, role) / f"{role}.db" for role in ("coordinator", "helper")}
    return servers | {"phone": world.folder / "phone.db"}


if __name__ == "__main__":
    critic_round.PEOPLE = (256, 256)  # To keep the dump small.
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # The decision log goes there.
        with World(Path(folder), **SETTINGS) as made:
            freeze(made, Path(__file__).with_name(version("horoball")))
