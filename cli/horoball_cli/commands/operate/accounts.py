"""`horoball accounts`."""

from horoball.v1 import operator_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import table


def accounts(deployment: options.Deployment, as_json: options.Json = False, key: options.Key = None) -> None:
    with connection.operator(deployment, key) as stub:
        totals = stub.GetAccounts(pb.GetAccountsRequest())
    show(totals, as_json, _print_totals)


def _print_totals(totals: pb.GetAccountsResponse) -> None:
    amounts = {
        "Earned by people": totals.earned_minor,
        "  owed": totals.owed_minor,
        "  in a payout that is not marked paid": totals.in_payout_minor,
        "  paid": totals.paid_minor,
        **{f"Billed to {marketer}": amount for marketer, amount in sorted(totals.billed_minor.items())},
        "Of all bills, on no invoice": totals.uninvoiced_minor,
        "  on an invoice that is not paid": totals.due_minor,
        "  received": totals.received_minor,
    }
    rows = [[name, f"{amount:,}"] for name, amount in amounts.items()]
    table(["", f">{totals.currency}, minor units"], rows)
