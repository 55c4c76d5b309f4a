"""Running totals, work queues and indexes, so that no call reads every phone, payee or campaign."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, Integer, Text

from horoball.v1.catalog_pb2 import Catalog

revision = "coordinator_8"
down_revision = "coordinator_7"


def upgrade() -> None:
    _count_phones()
    _queue_leavers()
    _total_pay()
    _total_bills()
    _index_campaigns()
    op.create_index("ix_tallies_round_id", "tallies", ["round_id"])
    op.create_index("ix_invoices_by_marketer", "invoices", ["marketer", "id"])
    op.drop_index("ix_enrolment_codes_device_id", "enrolment_codes")
    op.create_index("ix_enrolment_codes_by_device", "enrolment_codes", ["device_id", "expires_at"])


def _count_phones() -> None:
    op.create_table(
        "last_seen_counts",
        *_required(Integer, "last_seen_day", "protocol_version"),
        *_required(BigInteger, "phones"),
    )
    op.execute(
        "INSERT INTO last_seen_counts SELECT last_seen_day, protocol_version, count(*) FROM devices "
        "WHERE NOT load GROUP BY last_seen_day, protocol_version"
    )
    add = "INSERT INTO last_seen_counts VALUES (NEW.last_seen_day, NEW.protocol_version, 1);"
    remove = "INSERT INTO last_seen_counts VALUES (OLD.last_seen_day, OLD.protocol_version, -1);"
    _add_trigger("count_new_phone", "INSERT ON devices", "NOT NEW.load", add)
    _add_trigger("count_seen_phone", "UPDATE ON devices", "NOT OLD.load", remove + add)
    _add_trigger("count_deleted_phone", "DELETE ON devices", "NOT OLD.load", remove)


def _queue_leavers() -> None:
    op.create_table("leavers", *_required(Text, "payee"), *_required(BigInteger, "round_id"))
    op.create_index("ix_leavers_by_round", "leavers", ["round_id", "payee"])
    op.execute(
        "INSERT INTO leavers SELECT DISTINCT payee, 0 FROM credits "
        "WHERE NOT EXISTS (SELECT 1 FROM devices WHERE devices.payee = credits.payee)"
    )
    note = "INSERT INTO leavers SELECT OLD.payee, 0 WHERE EXISTS (SELECT 1 FROM credits WHERE payee = OLD.payee);"
    for table in "devices", "enrolment_codes":
        _add_trigger(f"queue_leaver_from_{table}", f"DELETE ON {table}", "NOT OLD.load", note)


def _total_pay() -> None:
    op.create_table(
        "round_credits", _key("round_id", BigInteger), *_required(BigInteger, "reports", "amount_minor")
    )
    op.execute(
        "INSERT INTO round_credits SELECT round_id, sum(reports), sum(amount_minor) FROM ("
        "SELECT round_id, 1 AS reports, amount_minor FROM credits "
        "UNION ALL SELECT 0, 0, amount_minor FROM credit_totals) AS entries GROUP BY round_id"
    )
    for table in "shares", "payout_lines":
        op.add_column(table, sa.Column("part", BigInteger, nullable=False, server_default="0"))
    op.create_index("ix_shares_by_part", "shares", ["invoice_id", "part"])
    op.create_index("ix_payout_lines_by_part", "payout_lines", ["payout_id", "part", "payee"])
    op.create_table(
        "divisions",
        _key("invoice_id", BigInteger),
        *_progress(),
        *_required(BigInteger, "since", "last_credit_id", "reports", "counted_reports"),
        *_required(BigInteger, "pool_minor", "divided_minor"),
    )
    op.create_index("ix_divisions_is_finished", "divisions", ["is_finished"])
    op.execute(
        "INSERT INTO divisions SELECT invoice_id, 1, '', true, 0, 0, 0, 0, sum(amount_minor), sum(amount_minor) "
        "FROM shares GROUP BY invoice_id"
    )
    op.create_table(
        "payout_totals",
        _key("payout_id", Text),
        *_progress(),
        *_required(BigInteger, "written_at", "payees", "total_minor", "share_minor"),
    )
    op.execute(
        "INSERT INTO payout_totals SELECT id, 1, '', true, created_at, count(payee), "
        "coalesce(sum(amount_minor), 0), coalesce(sum(share_minor), 0) "
        "FROM payouts LEFT JOIN payout_lines ON payout_id = id GROUP BY id, created_at"
    )


def _total_bills() -> None:
    amount = "amount_minor + catch_up_minor"
    op.create_table(
        "bill_totals",
        _key("marketer", Text),
        *_required(BigInteger, "total_minor", "uninvoiced_minor", "received_minor"),
    )
    op.create_table("uninvoiced_bills", _key("campaign_id", BigInteger))
    op.execute(
        f"INSERT INTO bill_totals SELECT marketer, sum({amount}), "
        f"sum(CASE WHEN invoice_id IS NULL THEN {amount} ELSE 0 END), "
        f"sum(CASE WHEN paid_at IS NULL THEN 0 ELSE {amount} END) "
        "FROM bills LEFT JOIN invoice_lines USING (campaign_id) LEFT JOIN receipts USING (invoice_id) "
        "GROUP BY marketer"
    )
    op.execute(
        "INSERT INTO uninvoiced_bills SELECT campaign_id FROM bills EXCEPT SELECT campaign_id FROM invoice_lines"
    )
    new_amount = "NEW.amount_minor + NEW.catch_up_minor"
    on_bill = (
        "INSERT INTO uninvoiced_bills VALUES (NEW.campaign_id); "
        "INSERT INTO bill_totals VALUES (NEW.marketer, 0, 0, 0) ON CONFLICT DO NOTHING; "
        f"UPDATE bill_totals SET total_minor = total_minor + {new_amount}, "
        f"uninvoiced_minor = uninvoiced_minor + {new_amount} WHERE marketer = NEW.marketer;"
    )
    its_bill = "FROM bills WHERE campaign_id = NEW.campaign_id"
    on_line = (
        "DELETE FROM uninvoiced_bills WHERE campaign_id = NEW.campaign_id; "
        f"UPDATE bill_totals SET uninvoiced_minor = uninvoiced_minor - (SELECT {amount} {its_bill}) "
        f"WHERE marketer = (SELECT marketer {its_bill});"
    )
    its_bills = "FROM invoice_lines JOIN bills USING (campaign_id) WHERE invoice_id = NEW.invoice_id"
    on_receipt = (
        f"UPDATE bill_totals SET received_minor = received_minor + (SELECT sum({amount}) {its_bills}) "
        f"WHERE marketer = (SELECT max(marketer) {its_bills});"
    )
    _add_trigger("total_bill", "INSERT ON bills", "true", on_bill)
    _add_trigger("total_invoiced_bill", "INSERT ON invoice_lines", "true", on_line)
    _add_trigger("total_paid_invoice", "INSERT ON receipts", "true", on_receipt)


def _index_campaigns() -> None:
    for name in "revision", "due_gap_seconds", "experiment_until":
        op.add_column("campaigns", sa.Column(name, BigInteger, nullable=False, server_default="0"))
    op.add_column("campaigns", sa.Column("due_at", BigInteger))
    campaigns = sa.table("campaigns", *map(sa.column, ("id", "listing", "shown_until", "experiment_until")))
    for row in op.get_bind().execute(sa.select(campaigns)).all():
        for listing in Catalog.FromString(row.listing).experiments:
            until = row.shown_until + listing.experiment.window.seconds
            op.execute(campaigns.update().filter_by(id=row.id).values(experiment_until=until))
    op.drop_index("ix_campaigns_state", "campaigns")
    for name, columns in {
        "by_marketer": ["marketer", "number"],
        "by_marketer_state": ["marketer", "state"],
        "by_marketer_listed": ["marketer", "listed_until"],
        "by_listing": ["state", "listed_until", "starts_at"],
        "by_due_time": ["state", "due_gap_seconds", "due_at"],
        "by_price": ["state", "price_minor"],
        "by_review": ["state", "review"],
        "by_experiment": ["state", "experiment_until"],
        "shown_until": ["shown_until"],
    }.items():
        op.create_index(f"ix_campaigns_{name}", "campaigns", columns)


def _add_trigger(name: str, event: str, condition: str, statements: str) -> None:
    action = f"BEGIN {statements} END"
    if op.get_bind().dialect.name == "postgresql":
        body = f"BEGIN {statements} RETURN NULL; END"
        op.execute(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
        action = f"EXECUTE FUNCTION {name}()"
    op.execute(f"CREATE TRIGGER {name} AFTER {event} FOR EACH ROW WHEN ({condition}) {action}")


def _progress() -> list[sa.Column[Any]]:
    return [
        *_required(BigInteger, "parts"),
        *_required(Text, "last_payee"),
        *_required(Boolean, "is_finished"),
    ]


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]
