"""Fetching the operator's lists from the coordinator, each with all of its pages."""

from typing import Any

from horoball.v1 import operator_pb2 as pb
from horoball.wire.channel import pages
from horoball_console import coordinator
from horoball_marketer import Campaign, Invoice, Marketer


def campaigns(**filters: Any) -> list[Campaign]:
    """Return every marketer's campaigns, oldest first. `filters` are fields of ListAllCampaignsRequest."""
    found = pages(coordinator.operator().ListAllCampaigns, pb.ListAllCampaignsRequest(**filters))
    return [Campaign.from_message(campaign) for page in found for campaign in page.campaigns]


def marketers() -> list[Marketer]:
    found = pages(coordinator.operator().ListMarketers, pb.ListMarketersRequest())
    return [Marketer.from_message(marketer) for page in found for marketer in page.marketers]


def api_keys() -> list[pb.ApiKey]:
    found = pages(coordinator.operator().ListApiKeys, pb.ListApiKeysRequest())
    return [key for page in found for key in page.api_keys]


def invoices() -> list[Invoice]:
    found = pages(coordinator.operator().ListInvoices, pb.OperatorServiceListInvoicesRequest())
    return [Invoice.from_message(invoice) for page in found for invoice in page.invoices]


def models() -> list[pb.Model]:
    """Return the stored versions of the model, newest first."""
    found = pages(coordinator.operator().ListModels, pb.ListModelsRequest())
    return [model for page in found for model in page.models]


def payouts() -> list[pb.Payout]:
    found = pages(coordinator.operator().ListPayouts, pb.ListPayoutsRequest())
    return [payout for page in found for payout in page.payouts]
