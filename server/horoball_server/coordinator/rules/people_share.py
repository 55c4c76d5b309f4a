"""Dividing the people's share of a paid invoice among those who reported.

The division depends only on how many rounds each person reported to. Every phone reports to a round whatever it holds
or saw, so a share says nothing about anyone's interests.
"""

import hashlib
from collections.abc import Mapping
from itertools import accumulate, pairwise


def divide(
    pool_minor: int,
    reports: Mapping[str, int],
    *,
    invoice_id: int,
    earlier_reports: int = 0,
    all_reports: int | None = None,
) -> dict[str, int]:
    """Divide an amount among payees in proportion to their reports, to the last minor unit. Zeros are left out.

    The running total is rounded, and not each share (systematic rounding), so payees can be taken a few at a time:
    `earlier_reports` of `all_reports` belong to those before these. Where it rounds up differs for each invoice, so
    each share is within a unit of its proportion and equals it on average.
    """
    total = sum(reports.values()) if all_reports is None else all_reports
    draw = int.from_bytes(hashlib.sha256(str(invoice_id).encode()).digest())
    counts = accumulate(reports.values(), initial=earlier_reports)
    given = ((pool_minor * min(count, total) + draw % total) // total for count in counts)
    shares = (after - before for before, after in pairwise(given))
    return {payee: share for payee, share in zip(reports, shares, strict=True) if share}
