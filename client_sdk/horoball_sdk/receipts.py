"""Purchases as an app states them, and the checks on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from horoball import limits
from horoball.errors import InvalidError
from horoball_sdk import arguments
from horoball_sdk.arguments import Moment


class Line(NamedTuple):
    """One line of a receipt. A plain pair does as well.

    Attributes:
        category: The category of what was bought, by id, name or path.
        amount_minor: What the line cost in all, in minor units of the currency, such as cents.
    """

    category: str
    amount_minor: int


@dataclass(frozen=True)
class Purchase:
    """One receipt: all that the person bought at one time.

    Attributes:
        id: The app's own id for the purchase, such as the receipt's number.
        lines: The category and the amount of each line.
        at: When the purchase was made, in Unix seconds or as a datetime. None means now.
    """

    id: str
    lines: Sequence[Line | tuple[str, int]] = field(repr=False)
    at: Moment | None = None


class CheckedPurchase(NamedTuple):
    """A purchase whose fields have passed their checks, with its lines in parallel lists."""

    id: str
    at: float | None
    categories: list[str]
    amounts_minor: list[int]
    is_joined: bool = False
    """Whether the app gave one amount for all the categories, which `amounts_minor` shares out evenly."""


def checked_receipts(purchases: Iterable[object]) -> list[CheckedPurchase]:
    """Return an app's purchases once all have passed their checks, or raise InvalidError."""
    if not isinstance(purchases, Iterable):
        raise InvalidError("BAD_ARGUMENT", "purchases must be a list of Purchase.", field="purchases")
    receipts = [_checked(arguments.of_type(purchase, Purchase, "purchase")) for purchase in purchases]
    arguments.categories({category for receipt in receipts for category in receipt.categories})
    return receipts


def checked_item(
    categories: Iterable[object], amount_minor: object, id_: object, at: object
) -> CheckedPurchase:
    """Return a purchase that has one amount for all its categories, or raise InvalidError."""
    names = arguments.categories(categories)
    if not 0 < len(names) <= limits.MAX_PURCHASE_CATEGORIES:
        message = f"A purchase needs 1 to {limits.MAX_PURCHASE_CATEGORIES} categories."
        raise InvalidError("BAD_PURCHASE", message, field="categories")
    part, left_over = divmod(_amount(amount_minor), len(names))
    amounts = [part + left_over] + [part] * (len(names) - 1)
    is_joined = len(names) > 1
    return CheckedPurchase(
        arguments.text(id_, "id"), arguments.moment(at, "at"), sorted(names), amounts, is_joined
    )


def _checked(purchase: Purchase) -> CheckedPurchase:
    id_ = arguments.text(purchase.id, "id")
    categories = []
    amounts = []
    try:
        for category, amount_minor in purchase.lines:
            categories.append(
                category if type(category) is str else arguments.of_type(category, str, "category")
            )
            amounts.append(_amount(amount_minor))
    except InvalidError:
        raise
    except (TypeError, ValueError):
        message = f"The lines of purchase {id_!r} must be pairs of a category and an amount."
        raise InvalidError("BAD_PURCHASE", message, field="lines") from None
    if not 0 < len(categories) <= limits.MAX_RECEIPT_LINES:
        message = f"Purchase {id_!r} needs 1 to {limits.MAX_RECEIPT_LINES:,} lines."
        raise InvalidError("BAD_PURCHASE", message, field="lines")
    return CheckedPurchase(id_, arguments.moment(purchase.at, "at"), categories, amounts)


def _amount(value: object) -> int:
    amount = value if type(value) is int else arguments.whole(value)
    if amount is None or not 0 <= amount <= limits.MAX_MONEY_MINOR:
        message = f"amount_minor must be a whole number from 0 to {limits.MAX_MONEY_MINOR:,}, not {value!r}."
        if amount is not None and amount < 0:
            message += " For a refund, call remove_purchase."
        raise InvalidError("BAD_AMOUNT", message, field="amount_minor")
    return amount
