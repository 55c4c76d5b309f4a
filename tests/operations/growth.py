"""A deployment that grows by bulk SQL, and one use of each of its RPCs and jobs, to be measured at two sizes."""

from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import count

import numpy as np
import sqlalchemy as sa
from google.protobuf import message_factory

from horoball.credentials import Role, hashed, new_credential
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.sdk_levels import SDK_LEVEL
from horoball.v1 import device_pb2, marketer_pb2, operator_pb2
from horoball.v1.device_pb2_grpc import DeviceServiceStub
from horoball.wire.catalog import audience_to_proto, timestamp
from horoball.wire.private_sum import report_to_proto
from horoball.wire.public import encode_schema
from horoball_server.coordinator.rules.bills import Carry
from horoball_server.coordinator.rules.campaign import CampaignState
from horoball_server.coordinator.rules.results import Coverage, ResultsBatch, Tally
from horoball_server.coordinator.store import bills, campaigns, devices, marketers, pay, publication, tables
from horoball_server.coordinator.workflows import catalog, models, paying
from tests.harness import COFFEE, DAY, SCHEMA
from tests.operations import books
from tests.pictures import plain

SERVICES = {
    name: module.DESCRIPTOR.services_by_name[f"{name.title()}Service"]
    for name, module in {"device": device_pb2, "marketer": marketer_pb2, "operator": operator_pb2}.items()
}
RPCS = {f"{name}.{method.name}" for name, service in SERVICES.items() for method in service.methods}
MARKETERS = ("marketer", "second", "marketer", "third")
"""The owners of campaigns, in turn. The one who makes the calls has half."""
EXPERIMENT = {"holdout_percent": 20, "goals": [{"event": "signup"}], "window": {"seconds": DAY}}
PAGE_SIZE = 10


class Growing:
    """A world with as many phones and campaigns as are asked for. `measure(name)` is entered around each use."""

    def __init__(self, world, measure: Callable[[str], AbstractContextManager]):
        self.world = world
        self.measure = measure
        self.phones = 0
        self._serial = count(1)
        self._campaign_ids = count(10**12 + 1)
        self._stubs = {"marketer": world.marketer, "operator": world.operator}
        for holder in set(MARKETERS) - {"marketer"}:
            world.new_marketer(holder, trusted=True)
        world.set_terms("marketer", credit_limit_minor=10**13)
        self._stranger = world.new_marketer("stranger")
        creative = {"title": "Free cup", "body": "Come in for a cup of this week's roast. " * 3}
        names = [world.launch(creative=creative), world.launch(creative=creative, experiment=EXPERIMENT)]
        with world.store.reading() as connection:
            self._samples = campaigns.read(connection, [int(name.split("/")[1]) for name in names])
        self._round_id = int(world.finish(world.open_load_round()).round.name.split("/")[1])

    def add_phones(self, number):
        """Add phones, each with a payee, a spent code, a report and a credit. As many codes again wait unspent."""
        now = int(self.world.clock.now())
        with self.world.store.exclusive("add phones") as transaction:
            first = devices.last_id(transaction) + 1
            payees = {id_: f"payee-{hashed(str(id_)).hex()[:12]}" for id_ in range(first, first + number)}
            phone = {"load": False, "enrolled_at": now, "protocol_version": SDK_LEVEL}
            rows = [
                {"id": id_, "hash": hashed(payee), "payee": payee, "last_seen_day": now // DAY - id_ % 7}
                for id_, payee in payees.items()
            ]
            transaction.execute(tables.devices.insert().values(phone), rows)
            codes = [
                {"hash": hashed(f"{payee} {spent_by}"), "payee": payee, "device_id": spent_by}
                for id_, payee in payees.items()
                for spent_by in (id_, None)
            ]
            transaction.execute(
                tables.enrolment_codes.insert().values(load=False, expires_at=now + 6 * DAY), codes
            )
            reports = [{"device_id": id_, "report_id": hashed(payee)[:16]} for id_, payee in payees.items()]
            transaction.execute(tables.reports.insert().values(round_id=self._round_id), reports)
            pay.add_credits(transaction, list(payees.values()), round_id=self._round_id, amount_minor=3)
            devices.merge_counts(transaction)
            if transaction.dialect.name == "postgresql":
                transaction.execute(sa.select(sa.func.setval("devices_id_seq", first + number - 1)))
        self.phones += number

    def add_campaigns(self, number, *, settled=False):
        """Add campaigns with a batch of results each, of which a third are experiments. Settled ones ended long ago."""
        now = int(self.world.clock.now())
        batch = ResultsBatch(now, Tally(5, 50, 1, 0, 9, 9, 0), Coverage(), None)
        added = []
        for place in range(number):
            campaign = self._samples[place % 3 == 0].with_listing(campaign_id=next(self._campaign_ids))
            campaign = replace(campaign, marketer=MARKETERS[place % len(MARKETERS)], price_minor=10 + place)
            if settled:
                end = now - 200 * DAY
                campaign = campaign.with_listing(starts_at=end - DAY, ends_at=end)
                campaign = replace(campaign, state=CampaignState.SETTLED, shown_until=end, listed_until=end)
            added.append(campaign)
        with self.world.store.exclusive("add campaigns") as transaction:
            last = transaction.scalar(sa.select(sa.func.max(tables.campaigns.c.number)))
            rows = [
                {**campaigns._row(campaign), "id": campaign.id, "number": order, "request_digest": b""}
                for order, campaign in enumerate(added, last + 1)
            ]
            transaction.execute(tables.campaigns.insert(), rows)
            campaigns.add_batches(
                transaction, -next(self._serial), {campaign.id: batch for campaign in added}
            )
            if settled:
                rows = [{"campaign_id": campaign.id, "marketer": campaign.marketer} for campaign in added]
                transaction.execute(tables.bills.insert().values(amount_minor=50, billed_at=now - 1), rows)
            catalog.publish(self.world.coordinator, transaction)
        books.invoice(self.world)

    def use_everything(self):
        """Make every call and take a step of every job, each under `measure`."""
        if not self.world.config.database.startswith("sqlite"):
            with self.world.database.writing() as connection:
                connection.exec_driver_sql("ANALYZE")  # As autovacuum would have by now.
        self._wait()
        self._use_phone()
        self._use_audiences()
        self._use_campaigns()
        self._use_reviews()
        self._use_access()
        self._use_money()
        self._use_models()
        self._use_jobs()

    def call(self, name, /, **fields):
        """Measure one RPC, such as "operator.GetStatus". Words after its name tell several uses apart."""
        service, method = name.split()[0].split(".")
        request = message_factory.GetMessageClass(SERVICES[service].methods_by_name[method].input_type)(
            **fields
        )
        with self.measure(name):
            return getattr(self._stubs[service], method)(request)

    def _wait(self):
        self.world.settle()
        self.world.clock.advance(seconds=catalog.BATCH_SECONDS)
        self.world.settle()

    def _use_phone(self):
        world = self.world
        payee = f"newcomer-{next(self._serial)}"
        [code] = self.call("operator.CreateEnrolmentCodes", payees=[payee]).codes
        credential = new_credential(Role.DEVICE)
        self._stubs["device"] = DeviceServiceStub(world.channel(code))
        self.call("device.Enrol", credential=credential)
        self._stubs["device"] = DeviceServiceStub(world.channel(credential))
        check_in = self.call("device.CheckIn", protocol_versions=[PROTOCOL_VERSION], sdk_level=SDK_LEVEL)
        with self.measure("job presence, after a check-in"):
            world.coordinator.presence.refresh()
        self.call("device.Download", digest=check_in.schema_digest)
        self.call("device.DownloadPictures", digests=[bytes(32)])
        for method in "ListLegacyRounds", "GetStatement", "ExportDevice", "DeleteDevice":
            self.call(f"device.{method}")
        [tester] = world.raw_phones(1)
        name = self.call("operator.OpenRound", load={"length": 16, "target_cohort": 9}).round.name
        self._stubs["device"] = DeviceServiceStub(world.channel(tester.call.credential))
        self.call("device.Upload", report=report_to_proto(tester.seal(np.zeros(16))))
        self.call("operator.CloseRound", name=name)
        self.call("operator.GetRound", name=f"rounds/{self._round_id}")
        world.settle()

    def _use_audiences(self):
        audience = audience_to_proto(COFFEE)
        self.call("marketer.Match", audience=audience)
        self.call("marketer.SearchCategories", query="coffee")
        self.call("marketer.GetCategory", category="Coffee")
        for method in "ListCategories", "ListAttributes", "ListSegments", "ListSavedAudiences", "GetIdentity":
            self.call(f"marketer.{method}")
        saved = self.call(
            "marketer.CreateSavedAudience", saved_audience={"title": "Cups", "audience": audience}
        )
        renamed = {"name": saved.saved_audience.name, "title": "Mugs"}
        self.call("marketer.UpdateSavedAudience", saved_audience=renamed, update_mask={"paths": ["title"]})
        self.call("marketer.DeleteSavedAudience", name=saved.saved_audience.name)
        self.call("marketer.ResolveCategories", names=["Coffee"])
        draft = {"name": "drafts/1", "draft": self.world.draft()}
        etag = self.call("marketer.SaveDraft", saved_draft=draft).saved_draft.etag
        self.call("marketer.GetDraft", name="drafts/1")
        self.call("marketer.ListDrafts")
        self.call("marketer.LaunchDraft", name="drafts/1", etag=etag, validate_only=True)
        self.call("marketer.DeleteDraft", name="drafts/1")

    def _use_campaigns(self):
        world = self.world
        digest = self.call("marketer.CreatePicture", content=plain("red")).picture.digest
        for service in "marketer", "operator":
            self.call(f"{service}.GetPicture", digest=digest)
        self.call("marketer.CreateCampaign of an experiment", campaign=world.draft(experiment=EXPERIMENT))
        name = self.call("marketer.CreateCampaign", campaign=world.draft()).campaign.name
        self._wait()
        longer = {"name": name, "end_time": timestamp(world.clock.now() + 20 * DAY)}
        self.call("marketer.UpdateCampaign", campaign=longer, update_mask={"paths": ["end_time"]})
        for method in "GetCampaign", "PauseCampaign", "ResumeCampaign", "EndCampaign":
            self.call(f"marketer.{method}", name=name)
        self.call("marketer.GetResults of an experiment", name=f"campaigns/{10**12 + 1}")
        for method in "marketer.ListCampaigns", "operator.ListAllCampaigns":
            token = self.call(method, page_size=PAGE_SIZE).next_page_token
            self.call(f"{method} from a token", page_size=PAGE_SIZE, page_token=token)

    def _use_reviews(self):
        sponsor = f"Stranger {'x' * next(self._serial)}"
        names = [self.world.launch(by=self._stranger, sponsor=sponsor) for _ in range(2)]
        waiting = self.call("operator.ListAllCampaigns that wait", waiting=True).campaigns
        self.call("operator.ApproveCampaign", name=names[0], etag=waiting[0].review.etag)
        self.call("operator.RejectCampaign", name=names[1], etag=waiting[1].review.etag, reason="Untrue")
        self.call("operator.TakeDownCampaign", name=names[0], reason="Untrue")
        terms = {"holder": "stranger", "credit_limit_minor": 10**12}
        self.call("operator.UpdateMarketer", marketer=terms, update_mask={"paths": ["credit_limit_minor"]})
        self.call("operator.AssignSponsor", sponsor="Spare", marketer="stranger")
        self.call("operator.SetLeastPrice", least_price_minor=1)

    def _use_access(self):
        key = self.call("operator.CreateApiKey", role=Role.OPERATOR, holder="deputy").api_key
        self.call("operator.RevokeApiKey", name=key.name)
        with self.world.store.reading() as connection:
            payee = connection.scalar(sa.select(sa.func.min(tables.devices.c.payee)).filter_by(load=False))
        self.call("operator.RevokeDevices", payees=[payee])
        for method in "GetIdentity", "ListApiKeys", "ListMarketers", "GetStatus", "ListPhoneCounts":
            self.call(f"operator.{method}")

    def _use_money(self):
        world = self.world
        books.settle(world, world.launch(price_minor=10**5, budget_minor=10**9), 1_000)
        with world.store.exclusive("carry for a test") as transaction:
            marketers.register(transaction, "leaver")
            bills.save_carry(transaction, "leaver", Carry(campaigns=1, amount_minor=5, budgets_minor=5))
        self.call("operator.BillCarriedSum", marketer="leaver", amount_minor=5)
        invoice = max(self.call("operator.CreateInvoices").invoices, key=lambda made: made.total_minor)
        with self._paying_everyone("a division"):
            self.call("operator.MarkInvoicePaid", name=invoice.name)
        payout_id = f"payout-{next(self._serial)}"
        with self._paying_everyone("a payout"):
            token = self.call(
                "operator.CreatePayout", payout_id=payout_id, page_size=PAGE_SIZE
            ).next_page_token
        self.call(
            "operator.CreatePayout from a token", payout_id=payout_id, page_size=PAGE_SIZE, page_token=token
        )
        self.call("operator.MarkPayoutPaid", payout_id=payout_id)
        self.call("operator.ListPayouts", page_size=1)
        self.call("operator.GetAccounts")
        for service in "operator", "marketer":
            self.call(f"{service}.ListInvoices", page_size=1)

    @contextmanager
    def _paying_everyone(self, what):
        """Measure the call that writes the first part, together with the parts that a job would write."""
        with self.measure(f"all of {what}"):
            yield
            while paying.advance(self.world.coordinator):
                pass

    def _use_models(self):
        world = self.world
        self.call("operator.ListModels", page_size=1)
        self.call("operator.GetSchema")
        self.call("operator.SuggestFlags", schema=encode_schema(SCHEMA))
        version = self.call("operator.UpdateSchema", schema=encode_schema(SCHEMA)).model_version
        self.call("operator.RollBackModel", version=version)
        self.add_phones(self.phones // 10)  # Every campaign's reach then changes.
        world.coordinator.presence.refresh()
        with self.measure("all of fitting campaigns again"):
            assert models.publish_latest(world.coordinator)
        world.clock.advance(seconds=catalog.BATCH_SECONDS)
        with world.store.exclusive("change the catalog") as transaction:
            publication.change(transaction, catalog_waits=True)
        with self.measure("all of publishing the catalog"):
            catalog.publish_waiting(world.coordinator)

    def _use_jobs(self):
        """Measure each job's next step after a marketer's small write, which is all that most steps ever follow."""
        self._wait()
        self.world.launch()
        with self.world.store.exclusive("spend the allowance") as transaction:
            publication.change(transaction, catalog_rested_at=self.world.clock.now() + 1)
        for name, job in self.world.server.jobs.jobs.items():
            with self.measure(f"job {name}"):
                job.step()
