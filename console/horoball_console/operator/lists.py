"""The operator's lists, each read to its end."""

from typing import Any

from horoball.v1 import operator_pb2 as pb
from horoball.v1.account_pb2 import Invoice, Marketer
from horoball.v1.campaign_pb2 import Campaign
from horoball.wire.channel import pages
from horoball_console import coordinator


def campaigns(**filters: Any) -> list[Campaign]:
    found = pages(coordinator.operator().ListAllCampaigns, pb.ListAllCampaignsRequest(**filters))
    return [campaign for page in found for campaign in page.campaigns]


def marketers() -> list[Marketer]:
    found = pages(coordinator.operator().ListMarketers, pb.ListMarketersRequest())
    return [marketer for page in found for marketer in page.marketers]


def api_keys() -> list[pb.ApiKey]:
    return [
        key
        for page in pages(coordinator.operator().ListApiKeys, pb.ListApiKeysRequest())
        for key in page.api_keys
    ]


def invoices() -> list[Invoice]:
    found = pages(coordinator.operator().ListInvoices, pb.OperatorServiceListInvoicesRequest())
    return [invoice for page in found for invoice in page.invoices]


def payouts() -> list[pb.Payout]:
    return [
        one
        for page in pages(coordinator.operator().ListPayouts, pb.ListPayoutsRequest())
        for one in page.payouts
    ]
