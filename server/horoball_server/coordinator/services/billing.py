"""OperatorService's calls about money: payouts to people, and invoices to marketers."""

from horoball.errors import InvalidError
from horoball.v1 import operator_pb2 as pb
from horoball_server.coordinator.billing import accounts, invoices
from horoball_server.coordinator.environment import Component
from horoball_server.coordinator.marketers import terms
from horoball_server.coordinator.services import account_messages as messages
from horoball_server.coordinator.services.resources import id_in, page
from horoball_server.runtime.gate import Caller


class BillingCalls(Component):
    def CreatePayout(self, request: pb.CreatePayoutRequest, _: Caller) -> pb.CreatePayoutResponse:
        with self._database.writing() as connection:
            everything = accounts.create_payout(connection, request.payout_id, self._clock.certain())
            lines, token = page(
                everything, size=request.page_size, token=request.page_token, scope=request.payout_id
            )
        return pb.CreatePayoutResponse(
            currency=self._config.currency,
            lines=[pb.CreatePayoutResponse.Line(payee=payee, amount_minor=amount) for payee, amount in lines],
            next_page_token=token,
        )

    def MarkPayoutPaid(self, request: pb.MarkPayoutPaidRequest, _: Caller) -> pb.MarkPayoutPaidResponse:
        with self._database.writing() as connection:
            accounts.mark_paid(connection, request.payout_id, self._clock.certain())
        return pb.MarkPayoutPaidResponse()

    def ListPayouts(self, request: pb.ListPayoutsRequest, _: Caller) -> pb.ListPayoutsResponse:
        with self._database.reading() as connection:
            everything = accounts.all_payouts(connection)
        scope = f"payouts/{len(everything)}"
        found, token = page(everything, size=request.page_size, token=request.page_token, scope=scope)
        return pb.ListPayoutsResponse(payouts=map(messages.payout, found), next_page_token=token)

    def CreateInvoices(self, request: pb.CreateInvoicesRequest, _: Caller) -> pb.CreateInvoicesResponse:
        now = self._clock.certain()
        latest = int(now) + 1
        ends_at = request.end_time.seconds if request.HasField("end_time") else latest
        if not 0 <= ends_at <= latest:
            raise InvalidError("BAD_PERIOD", "end_time must be between 1970 and now.", field="end_time")
        with self._database.writing() as connection:
            made = invoices.read(connection, invoices.create(connection, ends_at=ends_at, now=now))
        return pb.CreateInvoicesResponse(
            invoices=[messages.invoice(one, self._config.currency) for one in made]
        )

    def ListInvoices(
        self, request: pb.OperatorServiceListInvoicesRequest, _: Caller
    ) -> pb.OperatorServiceListInvoicesResponse:
        with self._database.reading() as connection:
            holder = request.marketer and terms.get(connection, request.marketer).holder
            found, token = messages.invoice_page(
                connection, holder, self._config.currency, size=request.page_size, token=request.page_token
            )
        return pb.OperatorServiceListInvoicesResponse(invoices=found, next_page_token=token)

    def MarkInvoicePaid(self, request: pb.MarkInvoicePaidRequest, _: Caller) -> pb.MarkInvoicePaidResponse:
        invoice_id = id_in(request.name, "invoices")
        with self._database.writing() as connection:
            invoices.mark_paid(connection, invoice_id, self._clock.certain())
            [paid] = invoices.read(connection, [invoice_id])
        return pb.MarkInvoicePaidResponse(invoice=messages.invoice(paid, self._config.currency))

    def GetAccounts(self, request: pb.GetAccountsRequest, _: Caller) -> pb.GetAccountsResponse:
        with self._database.reading() as connection:
            balance, billed = accounts.balance(connection), invoices.billed(connection)
        return pb.GetAccountsResponse(
            currency=self._config.currency,
            billed_minor={holder: one.total_minor for holder, one in billed.items()},
            earned_minor=balance.earned_minor,
            owed_minor=balance.owed_minor,
            in_payout_minor=balance.in_payout_minor,
            paid_minor=balance.paid_minor,
            uninvoiced_minor=sum(one.uninvoiced_minor for one in billed.values()),
            due_minor=sum(one.unpaid_minor - one.uninvoiced_minor for one in billed.values()),
            received_minor=sum(one.received_minor for one in billed.values()),
        )
