"""Campaigns' results, invoices and payouts as the rows of a spreadsheet. Money is in minor units."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from horoball.v1.operator_pb2 import CreatePayoutResponse
from horoball_marketer import Campaign, CampaignResults, ExperimentResults, Figure, Invoice, Period
from horoball_wording.billing import PEOPLE_SHARE, line_title
from horoball_wording.campaign import FIGURES, spans
from horoball_wording.experiment import ARM_FIGURES, GAINS, GOAL_FIGURES, verdict
from horoball_wording.figures import INTERVAL
from horoball_wording.times import iso

HEADER = ("campaign", "title", "period", "start", "end", "figure", *INTERVAL, "too_few_to_tell")
INVOICE_HEADER = (
    "invoice",
    "marketer",
    "currency",
    "paid",
    "campaign",
    "sponsor",
    "title",
    "billed",
    "price_minor",
    "amount_minor",
    "carried_minor",
    "carried_campaigns",
    "people_share_minor",
)
Row = list[str | float]


class _Line(NamedTuple):
    """A figure of an experiment, with the arm and the goal that it belongs to."""

    field: str
    figure: Figure
    arm: str
    baseline: str = ""
    goal: str = ""
    verdict: str = ""


def results_table(responses: Sequence[CampaignResults]) -> tuple[list[str], list[Row]]:
    """Return a header, and a row for each figure of each period of some campaigns' results.

    A settled campaign also has exact rows for what was billed and carried, in the period "bill".
    If any of the campaigns is an experiment, every row has four more columns.
    """
    extra = _Line._fields[2:] if any(response.experiment for response in responses) else ()
    return [*HEADER, *extra], [row for response in responses for row in _rows(response, [""] * len(extra))]


def invoice_table(invoices: Iterable[Invoice]) -> tuple[list[str], list[Row]]:
    """Return a header, a row for each line of some invoices, and a row for the people's share of each that has one.

    The amounts in an invoice's rows add up to its total.
    """
    rows = [
        [cells.get(column, "") for column in INVOICE_HEADER]
        for invoice in invoices
        for cells in _invoice_cells(invoice)
    ]
    return list(INVOICE_HEADER), rows


def payout_table(payout_id: str, pages: Iterable[CreatePayoutResponse]) -> tuple[list[str], list[Row]]:
    """Return a header, and a row for each payee of a payout. A payee's share of invoices is part of their amount."""
    rows: list[Row] = [
        [payout_id, line.payee, line.amount_minor, page.currency, line.share_minor]
        for page in pages
        for line in page.lines
    ]
    return ["payout", "payee", "amount_minor", "currency", "share_minor"], rows


def _invoice_cells(invoice: Invoice) -> Iterator[dict[str, str | float]]:
    """Yield the cells of each of an invoice's rows, by column. Those that do not apply are left out."""
    head: dict[str, str | float] = {
        "invoice": invoice.name,
        "marketer": invoice.marketer,
        "currency": invoice.currency,
        "paid": iso(invoice.pay_time) if invoice.pay_time else "",
    }
    for line in invoice.lines:
        yield head | {
            "campaign": line.campaign,
            "sponsor": line.sponsor,
            "title": line_title(line),
            "billed": iso(line.bill_time),
            "price_minor": line.price_minor or "",
            "amount_minor": line.amount_minor,
            "carried_minor": "" if line.carried_minor is None else line.carried_minor,
            "carried_campaigns": line.carried_campaigns or "",
        }
    if invoice.people_share_minor:
        yield head | {"title": PEOPLE_SHARE, "people_share_minor": invoice.people_share_minor}


def _rows(response: CampaignResults, blanks: Sequence[str]) -> Iterator[Row]:
    campaign = response.campaign

    def row(label: str, span: Period | Campaign, field: str, figure: Figure, *more: str) -> Row:
        dates = iso(span.start_time), iso(span.end_time)
        interval = [_number(getattr(figure, part), 6 if more else 4) for part in INTERVAL]
        stated = [campaign.name, campaign.creative.title, label, *dates, field]
        return [*stated, *interval, str(figure.too_few_to_tell).lower(), *(more or blanks)]

    for label, span in spans(response):
        yield from (row(label, span, field, getattr(span, field)) for field in FIGURES)
    for field in ("billed_minor", "carried_minor") if campaign.billed_minor is not None else ():
        amount = getattr(campaign, field) or 0
        yield row("bill", campaign, field, Figure(amount, amount, amount))
    if response.experiment and response.total:
        yield from (row("experiment", response.total, *line) for line in _lines(response.experiment))


def _lines(results: ExperimentResults) -> Iterator[_Line]:
    for arm in results.arms:
        yield from (_Line(field, getattr(arm, field), arm.name) for field in ARM_FIGURES)
        for goal in arm.goals:
            for field in GOAL_FIGURES:
                if figure := getattr(goal, field):
                    yield _Line(field, figure, arm.name, goal=goal.goal)
    for comparison in results.comparisons:
        verdicts = {
            "rate_gain": verdict(comparison.verdict),
            "revenue_gain_minor": verdict(comparison.revenue_verdict) if comparison.revenue_verdict else "",
        }
        compared = comparison.arm, comparison.baseline, comparison.goal
        for field in GAINS:
            if figure := getattr(comparison, field):
                yield _Line(field, figure, *compared, verdicts.get(field, ""))


def _number(value: float, places: int) -> float:
    """Round a figure, and keep it a number: as text, a negative one would be taken for a formula."""
    rounded = round(float(value), places)
    return int(rounded) if rounded.is_integer() else rounded
