"""Marketers' terms, sponsors' names, reviews, saved audiences, invoices, and the phones of each day.

Every marketer so far is trusted, and every campaign approved. A sponsor's name goes to the first who used it.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, Integer, LargeBinary, Text

from horoball.v1.catalog_pb2 import Catalog

revision = "coordinator_4"
down_revision = "coordinator_3"

APPEND_ONLY = ("invoices", "invoice_lines", "receipts")


def upgrade() -> None:
    op.add_column("campaigns", sa.Column("review", Text, nullable=False, server_default="approved"))
    op.add_column("campaigns", sa.Column("review_reason", Text, nullable=False, server_default=""))
    op.add_column("campaigns", sa.Column("was_approved", Boolean, nullable=False, server_default=sa.true()))
    _create("phone_counts", "day", Integer, enrolled=BigInteger, present=BigInteger, seen=BigInteger)
    _create("marketers", "holder", Text, sa.Column("credit_limit_minor", BigInteger), trusted=Boolean)
    sponsors = _create("sponsors", "name", Text, marketer=Text)
    _create("least_price", "amount_minor", BigInteger)
    saved = {"marketer": Text, "title": Text, "audience": LargeBinary, "size": BigInteger}
    _create(
        "saved_audiences",
        "id",
        BigInteger,
        sa.UniqueConstraint("marketer", "title"),
        **saved,
        created_at=BigInteger,
    )
    _create(
        "invoices",
        "id",
        BigInteger,
        marketer=Text,
        starts_at=BigInteger,
        ends_at=BigInteger,
        created_at=BigInteger,
    )
    _create("invoice_lines", "campaign_id", BigInteger, invoice_id=BigInteger)
    op.create_index("ix_invoice_lines_invoice_id", "invoice_lines", ["invoice_id"])
    _create("receipts", "invoice_id", BigInteger, paid_at=BigInteger)
    _forbid_changes()
    op.execute(
        "INSERT INTO marketers (holder, trusted) "
        "SELECT holder, TRUE FROM api_keys WHERE role = 'marketer' UNION SELECT marketer, TRUE FROM campaigns"
    )
    op.bulk_insert(
        sponsors, [{"name": name, "marketer": marketer} for name, marketer in _first_users().items()]
    )


def _create(table: str, key: str, kind: Any, *others: Any, **required: Any) -> sa.Table:
    columns = [sa.Column(name, one, nullable=False) for name, one in required.items()]
    return op.create_table(
        table, sa.Column(key, kind, primary_key=True, autoincrement=False), *columns, *others
    )


def _first_users() -> dict[str, str]:
    found: dict[str, str] = {}
    for row in op.get_bind().execute(sa.text("SELECT marketer, listing FROM campaigns ORDER BY number")):
        catalog = Catalog.FromString(row.listing)
        for listing in (*catalog.listings, *catalog.experiments):
            found.setdefault(listing.sponsor, row.marketer)
    return found


def _forbid_changes() -> None:
    action = "EXECUTE FUNCTION refuse_change()"
    if op.get_bind().dialect.name == "sqlite":
        action = "BEGIN SELECT RAISE(ABORT, 'accounts are append-only'); END"
    for table in APPEND_ONLY:
        for change in ("update", "delete"):
            op.execute(f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} FOR EACH ROW {action}")
