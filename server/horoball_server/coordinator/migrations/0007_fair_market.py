"""Carried accounts, the people's share, totals of old credits, what catalogs have listed, and the ids of decisions.

Bills that exist stay as they are. Earlier versions listed every approved campaign, so each counts as listed.
"""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Double, Text

from horoball.v1.catalog_pb2 import Catalog

revision = "coordinator_7"
down_revision = "coordinator_6"


def upgrade() -> None:
    for table, column in (
        ("publication", "last_decision_id"),
        ("marketers", "owner_tag"),
        ("campaigns", "ends_at"),
        ("campaigns", "listed_until"),
        ("payout_lines", "share_minor"),
        ("bills", "catch_up_minor"),
        ("bills", "catch_up_campaigns"),
        ("receipts", "people_share_minor"),
    ):
        op.add_column(table, sa.Column(column, BigInteger, nullable=False, server_default="0"))
    op.add_column("marketers", sa.Column("carry_limit_minor", BigInteger))
    op.add_column("bills", sa.Column("carried_minor", BigInteger))
    op.add_column("campaigns", sa.Column("reach", Double))
    op.execute("UPDATE campaigns SET reach = most_reach")
    op.create_table(
        "carried",
        _key("marketer", Text),
        *_required(BigInteger, "campaigns", "amount_minor", "budgets_minor"),
        *_required(Double, "amount_variance", "acceptances", "acceptance_variance"),
    )
    op.create_table("decisions", _key("id", BigInteger))
    op.create_table("credit_totals", _key("payee", Text), *_required(BigInteger, "reports", "amount_minor"))
    op.create_table(
        "shares", _key("invoice_id", BigInteger), _key("payee", Text), *_required(BigInteger, "amount_minor")
    )
    op.create_index("ix_shares_payee", "shares", ["payee"])
    op.create_index("ix_credits_round_id", "credits", ["round_id"])
    op.create_index("ix_campaigns_listed_until", "campaigns", ["listed_until"])
    _change_triggers()
    _fold_credits()
    _update_campaigns()
    marketers = sa.table("marketers", sa.column("holder"), sa.column("owner_tag"))
    for holder in op.get_bind().scalars(sa.select(marketers.c.holder)).all():
        op.execute(
            marketers.update().filter_by(holder=holder).values(owner_tag=1 + secrets.randbelow(2**32 - 1))
        )


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _change_triggers() -> None:
    """Make shares append-only, and let credits be deleted once they are in a total."""
    if op.get_bind().dialect.name == "sqlite":
        action = "BEGIN SELECT RAISE(ABORT, 'accounts are append-only'); END"
        op.execute("DROP TRIGGER credits_no_delete")
    else:
        action = "EXECUTE FUNCTION refuse_change()"
        op.execute("DROP TRIGGER credits_no_delete ON credits")
    for change in ("update", "delete"):
        op.execute(f"CREATE TRIGGER shares_no_{change} BEFORE {change} ON shares FOR EACH ROW {action}")


def _fold_credits() -> None:
    """Keep only a total of the credits for pruned rounds, and for the finished rounds of payees who have no phone."""
    is_old = """round_id NOT IN (SELECT id FROM rounds)
                OR (round_id IN (SELECT id FROM rounds WHERE active_lane IS NULL)
                    AND NOT EXISTS (SELECT 1 FROM devices WHERE devices.payee = credits.payee))"""
    op.execute(
        "INSERT INTO credit_totals (payee, reports, amount_minor) "
        f"SELECT payee, count(*), sum(amount_minor) FROM credits WHERE {is_old} GROUP BY payee"
    )
    op.execute(f"DELETE FROM credits WHERE {is_old}")


def _update_campaigns() -> None:
    names = "id", "listing", "was_approved", "shown_until", "ends_at", "listed_until"
    campaigns = sa.table("campaigns", *map(sa.column, names), sa.column("delivery", sa.JSON))
    for row in op.get_bind().execute(sa.select(campaigns)).all():
        catalog = Catalog.FromString(row.listing)
        [listing] = *catalog.listings, *catalog.experiments
        ends_at = listing.end_time.seconds
        listed_until = max(ends_at, row.shown_until) if row.was_approved else 0
        delivery = {"raises": row.delivery["raises"], "most_let_in": row.delivery.get("most_let_in", 0.0)}
        changes = {"ends_at": ends_at, "listed_until": listed_until, "delivery": delivery}
        op.execute(campaigns.update().filter_by(id=row.id).values(changes))
