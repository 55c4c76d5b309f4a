"""A shop's customers, split into the past that their phones are given and the future that is held back."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from horoball import limits
from horoball.model.buyers import HORIZON_DAYS
from horoball.private_sum.policy import Policy
from horoball.schema import Schema
from horoball.schema.purchases import PurchaseHistories
from horoball.schema.sensitive_flags import flag
from horoball_readers.documents import bad_file
from horoball_readers.tills import TillExport
from horoball_simulator.populations.population import Population, Record
from horoball_simulator.populations.purchases import purchase_logs

LEAST_CUSTOMERS = Policy().least_cohort
LEAST_DAYS = 2 * HORIZON_DAYS
"""The fewest days in a file: those that are held back, and as many to learn from."""
MOST_PHONES = 50_000
"""How many customers are run as phones by default. A larger shop is sampled, since each phone takes time."""


@dataclass(frozen=True, eq=False)
class Shop:
    """The customers of a till's export, as they stood before the days that are held back."""

    path: Path
    customers: int
    """How many customers the file has, whether or not they are run as phones."""
    population: Population = field(repr=False)
    """The customers who are run as phones, with their purchases before the held-back days."""
    future: PurchaseHistories = field(repr=False)
    """What those customers bought in the held-back days, without anything sensitive."""
    is_sampled: bool
    first_date: date
    last_date: date

    @property
    def held_from(self) -> date:
        """The first of the days that are held back."""
        return self.last_date - timedelta(HORIZON_DAYS - 1)


def split_shop(path: Path, export: TillExport, most_phones: int = MOST_PHONES) -> Shop:
    """Hold back the last days of a till's export, or refuse one with too few days or customers."""
    sales = export.purchases
    days = int(sales.days.max(initial=-1)) + 1
    last_date = export.first_date + timedelta(max(days - 1, 0))
    if days < LEAST_DAYS:
        cause = f"it covers too few days: {days}, from {export.first_date} to {last_date}."
        advice = f"A trial needs at least {LEAST_DAYS} days, since the last {HORIZON_DAYS} are held back."
        raise bad_file(path, None, f"{cause} {advice}")
    today = days - 1 - HORIZON_DAYS
    known = np.unique(
        sales.customers[(sales.days <= today) & (sales.days > today - limits.MAX_PURCHASE_DAYS)]
    )
    if len(known) < LEAST_CUSTOMERS:
        span = f"in the {limits.MAX_PURCHASE_DAYS} days up to {export.first_date + timedelta(today)}"
        cause = f"it has too few customers: {len(known):,} bought {span}, after which the days are held back."
        raise bad_file(path, None, f"{cause} A trial needs at least {LEAST_CUSTOMERS} customers.")
    chosen = np.sort(np.random.default_rng(0).permutation(known)[:most_phones])
    sales = sales.only(np.isin(sales.customers, chosen))
    logs = purchase_logs(
        len(chosen),
        export.taxonomy.ids,
        owners=chosen.searchsorted(sales.customers),
        categories=sales.categories,
        days=sales.days,
        amounts_minor=sales.amounts_minor,
    )
    schema = flag(Schema(export.taxonomy))
    records = tuple(Record(str(number), purchases=log.kept_on(today)) for number, log in enumerate(logs))
    future = [log.between(today + 1, days).seen_on(days - 1, schema) for log in logs]
    return Shop(
        path=path,
        customers=len(export.customer_ids),
        population=Population(schema, records),
        future=PurchaseHistories.of(future),
        is_sampled=len(chosen) < len(known),
        first_date=export.first_date,
        last_date=last_date,
    )
