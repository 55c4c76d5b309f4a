"""Dividing the people's share of a paid invoice among those who reported.

The division depends only on how many rounds each person reported to. Every phone reports to a round whatever it holds
or saw, so a share says nothing about anyone's interests.
"""

import hashlib
from collections.abc import Mapping


def divide(pool_minor: int, reports: Mapping[str, int], *, invoice_id: int) -> dict[str, int]:
    """Divide an amount among payees in proportion to their reports, to the last minor unit. Zeros are left out.

    The units that do not divide evenly go to the largest remainders. Ties fall differently for each invoice, so that
    no name is favoured.
    """
    total = sum(reports.values())

    def claim(payee: str) -> tuple[int, bytes]:
        return pool_minor * reports[payee] % total, hashlib.sha256(f"{invoice_id} {payee}".encode()).digest()

    shares = {payee: pool_minor * count // total for payee, count in reports.items()}
    for payee in sorted(reports, key=claim, reverse=True)[: pool_minor - sum(shares.values())]:
        shares[payee] += 1
    return {payee: share for payee, share in shares.items() if share}
