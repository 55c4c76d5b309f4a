"""The coordinator's tables. None holds an interest, an embedding or one phone's vector. Times are Unix seconds."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Double, Integer, LargeBinary, Text

from horoball import limits
from horoball_server.keys import vault
from horoball_server.runtime.database import Id

SECONDS_AHEAD = "seconds_ahead"
"""The key, in a column's `info`, of how far in the future the column's times may rightly lie."""

metadata = sa.MetaData()
vault.table.to_metadata(metadata)


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=kind is Id)


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _moment(name: str, *, seconds_ahead: int = 0) -> sa.Column[Any]:
    """Declare a time that is never rightly further ahead than this. `upkeep.redate` pulls back any that is."""
    return _required(name, BigInteger, info={SECONDS_AHEAD: seconds_ahead})


def _progress() -> list[sa.Column[Any]]:
    """Declare how far some work has come that goes through all payees in order, one part in each transaction."""
    return [_required("parts", BigInteger), _required("last_payee", Text), _required("is_finished", Boolean)]


# Access

api_keys = sa.Table(
    "api_keys",
    metadata,
    _key("id", Id),
    _required("hash", LargeBinary, unique=True),
    _required("role", Text),
    _required("holder", Text),
    _required("created_at", BigInteger),
    sqlite_autoincrement=True,
)
enrolment_codes = sa.Table(
    "enrolment_codes",
    metadata,
    _key("id", Id),
    _required("hash", LargeBinary, unique=True),
    _required("payee", Text, index=True),
    _required("load", Boolean),
    _moment("expires_at", seconds_ahead=limits.ENROLMENT_CODE_SECONDS),
    sa.Column("device_id", BigInteger),  # Set once the code is spent.
    sa.Index("ix_enrolment_codes_by_device", "device_id", "expires_at"),
    sqlite_autoincrement=True,
)
active_days = sa.Table(
    "active_days", metadata, _key("day", Integer)
)  # The days on which any phone checked in.
# Totals by day, which say nothing of any one phone.
phone_counts = sa.Table(
    "phone_counts",
    metadata,
    _key("day", Integer),
    *(_required(name, BigInteger) for name in ("enrolled", "present", "seen")),
)
devices = sa.Table(
    "devices",
    metadata,
    _key("id", Id),
    _required("hash", LargeBinary, unique=True),
    _required("payee", Text, index=True),
    _required("load", Boolean),
    _moment("enrolled_at"),
    _required("last_seen_day", Integer, index=True),  # Days since 1970, and no finer history.
    _required("protocol_version", Integer),  # The SDK level that it last stated, or zero.
    sqlite_autoincrement=True,  # A deleted device's id must not pass to another, with its reports.
)
# People's phones by day and level. Triggers on `devices` add a row of 1 or -1 for each change, so that no writer
# waits for another, and readers add the rows up. A backup leaves the table out, since the triggers fill it again.
last_seen_counts = sa.Table(
    "last_seen_counts",
    metadata,
    _required("last_seen_day", Integer),
    _required("protocol_version", Integer),
    _required("phones", BigInteger),
)

# Rounds

rounds = sa.Table(
    "rounds",
    metadata,
    _key("id", BigInteger),
    _required("digest", LargeBinary, unique=True),
    _required("terms", LargeBinary),
    _required("lane", Text),
    # The lane again, until the round is done or abandoned. Unique, so replicas cannot open two at once.
    sa.Column("active_lane", Text, unique=True),
    sa.Column("step", Integer),  # Its row of the schedule, in the learning lane.
    _required("rho", Double),  # What a report at the bound costs.
    _required("closed_at", BigInteger, index=True),  # Its deadline, until it closes sooner.
    sa.Column("legacy_terms", LargeBinary),  # For a round of protocol version 1: what its digest is of.
    _required("state", Text),
    _required("helper_nonce", LargeBinary),
    _required("target_cohort", Integer),
    # The phones that were there at its opening, the last of their ids, and how many of them have answered.
    _required("expected", Integer),
    _required("last_device_id", BigInteger),
    _required("answered", Integer),
    # For results: the phones by the day they were last seen at its opening, and those that said they had run out.
    sa.Column("last_seen", sa.JSON),
    _required("ran_out", Double),
    _required("cohort", Integer),
    _required("note", Text),
    sa.Column("population", BigInteger),
    _required("deadline_skipped", Boolean, server_default=sa.false()),
    sa.Column("released_at", BigInteger),
    sa.Column("total_digest", LargeBinary),
)
reports = sa.Table(
    "reports",
    metadata,
    _key("device_id", BigInteger),
    _key("round_id", BigInteger),
    _required("report_id", LargeBinary),
    sa.Column("refusal", Text),  # Null if the report is in the sum.
    sa.Index("ix_reports_by_round", "round_id", "refusal", "report_id"),
)
partial_sums = sa.Table(
    "partial_sums",
    metadata,
    _key("round_id", BigInteger),
    _key("replica", Text),
    _required("words", LargeBinary),  # Encrypted under the round's key.
)

# What has been learned and published

blobs = sa.Table(
    "blobs",
    metadata,
    _key("digest", LargeBinary),
    _moment("stored_at"),
    _required("content", LargeBinary),
)
models = sa.Table(
    "models",
    metadata,
    _key("version", BigInteger),
    _required("schema_digest", LargeBinary),
    _required("note", Text),
    _moment("created_at"),
)
artefacts = sa.Table(
    "artefacts",
    metadata,
    _key("version", BigInteger),
    _key("name", Text),
    _required("digest", LargeBinary),
)
# The learning rounds that are planned, in order. A step outlives the code that planned it.
schedule = sa.Table(
    "schedule",
    metadata,
    _key("id", BigInteger),
    _required("plan", BigInteger),  # Steps that were planned together have the same.
    _required("task", Text),
    _required("settings", sa.JSON),
    _required("population", BigInteger),  # The phones that it was planned for.
    _moment("planned_at"),
    _required("done", Boolean),
)

# One row. Every exclusive transaction locks it first.
publication = sa.Table(
    "publication",
    metadata,
    _key("id", Integer),
    _required("model_version", BigInteger),
    _required("schema_digest", LargeBinary),
    _required("model_digest", LargeBinary),
    _required("catalog_digest", LargeBinary),
    _required("helper_key", LargeBinary),
    _required("catalog_waits", Boolean, server_default=sa.false()),
    _required("catalog_rested_at", Double, server_default="0"),
    _required("last_decision_id", BigInteger, server_default="0"),
)
decisions = sa.Table("decisions", metadata, _key("id", BigInteger))  # Every logged decision that is here.

# Marketers

marketers = sa.Table(
    "marketers",
    metadata,
    _key("holder", Text),
    _required("trusted", Boolean),
    sa.Column("credit_limit_minor", BigInteger),
    sa.Column("carry_limit_minor", BigInteger),
    _required("owner_tag", BigInteger, server_default="0"),  # Random. It stands for the marketer in listings.
)
carried = sa.Table(
    "carried",
    metadata,
    _key("marketer", Text),
    _required("campaigns", BigInteger),
    _required("amount_minor", BigInteger),
    _required("budgets_minor", BigInteger),
    _required("amount_variance", Double),
    _required("acceptances", Double),
    _required("acceptance_variance", Double),
)
sponsors = sa.Table("sponsors", metadata, _key("name", Text), _required("marketer", Text))
least_price = sa.Table("least_price", metadata, _key("amount_minor", BigInteger))  # One row, once it is set.
saved_audiences = sa.Table(
    "saved_audiences",
    metadata,
    _key("id", BigInteger),
    _required("marketer", Text),
    _required("title", Text),
    _required("audience", LargeBinary),  # An Audience message.
    _required("size", BigInteger),
    _required("created_at", BigInteger),
    sa.UniqueConstraint("marketer", "title"),
)

pictures = sa.Table(
    "pictures",
    metadata,
    _key("digest", Text),
    _key("marketer", Text),
    _required("width", Integer),
    _required("height", Integer),
    _moment("touched_at"),  # When it was last uploaded.
    _required("is_logged", Boolean),  # A campaign has named it, so the decision log holds it.
    _required("is_listed", Boolean, index=True),  # The published catalog names it.
    _required("content", LargeBinary),
    sa.Index("ix_pictures_by_marketer", "marketer", "touched_at"),
)

# Campaigns

drafts = sa.Table(
    "drafts",
    metadata,
    _key("marketer", Text),
    _key("id", BigInteger),
    _required("content", LargeBinary),  # A SavedDraft message, without its output fields.
    _required("updated_at", BigInteger),
    _required("pictures", Text, server_default=""),  # The digests that it names, between spaces.
)
campaigns = sa.Table(
    "campaigns",
    metadata,
    _key("id", BigInteger),
    _required("marketer", Text),
    sa.Column("request_id", Text),
    _required("request_digest", LargeBinary),
    _required("number", BigInteger, unique=True),  # The order of creation. Ids are random.
    _required("state", Text),
    sa.Column("pause_reason", Text),
    _required("note", Text),
    _required("size", BigInteger),
    _required("price_minor", BigInteger),
    _required("budget_minor", BigInteger),
    sa.Column("reach", Double),
    _required("most_reach", Double),
    _required("starts_at", BigInteger),
    _required("ends_at", BigInteger, server_default="0"),
    _required("shown_until", BigInteger, index=True),
    _required("listed_until", BigInteger, server_default="0", index=True),
    sa.Column("stopped_at", BigInteger),
    sa.Column("delivery", sa.JSON),
    _required("listing", LargeBinary),  # A Catalog message with this one listing.
    _required("review", Text, server_default="approved"),
    _required("review_reason", Text, server_default=""),
    _required("was_approved", Boolean, server_default=sa.true()),
    _required(
        "experiment_until", BigInteger, server_default="0"
    ),  # When its last window closes, if it has any.
    _required("revision", BigInteger, server_default="0"),  # Drawn anew whenever it or its results change.
    # When its next round of results is due, or null if only settlement is left. This holds for one usual gap between
    # rounds, which a change sets to zero.
    sa.Column("due_at", BigInteger),
    _required("due_gap_seconds", BigInteger, server_default="0"),
    _required("pictures", Text, server_default=""),  # The digests that its listing names, between spaces.
    sa.Column("lost_categories", sa.JSON),
    sa.UniqueConstraint("marketer", "request_id"),
    sa.Index("ix_campaigns_by_marketer", "marketer", "number"),
    sa.Index("ix_campaigns_by_marketer_state", "marketer", "state"),
    sa.Index("ix_campaigns_by_marketer_listed", "marketer", "listed_until"),
    sa.Index("ix_campaigns_by_listing", "state", "listed_until", "starts_at"),
    sa.Index("ix_campaigns_by_due_time", "state", "due_gap_seconds", "due_at"),
    sa.Index("ix_campaigns_by_price", "state", "price_minor"),
    sa.Index("ix_campaigns_by_review", "state", "review"),
    sa.Index("ix_campaigns_by_experiment", "state", "experiment_until"),
)
tallies = sa.Table(
    "tallies",
    metadata,
    _key("campaign_id", BigInteger),
    _key("round_id", BigInteger),
    _moment("until"),
    *(_required(name, Double) for name in ("accepted", "first_views", "dismissed", "repeat_views")),
    _required("variance", Double),
    _required("repeat_variance", Double),
    *(_required(name, Double) for name in ("view_variance", "delivered", "heard", "surely_heard", "ran_out")),
    sa.Column("outcomes", sa.JSON(none_as_null=True)),  # An experiment's sums by arm, and their noise.
    sa.Index("ix_tallies_round_id", "round_id"),
)

# Accounts. A credit is never changed, and is deleted only when it is added to its payee's total.

credits = sa.Table(
    "credits",
    metadata,
    _key("id", Id),
    _required("payee", Text, index=True),
    _required("round_id", BigInteger, index=True),
    _required("amount_minor", BigInteger),
)
credit_totals = sa.Table(
    "credit_totals",
    metadata,
    _key("payee", Text),
    _required("reports", BigInteger),
    _required("amount_minor", BigInteger),
)
# Each round's credits: how many have yet to be added to a total, and the amount of all. Round 0 stands for none.
round_credits = sa.Table(
    "round_credits",
    metadata,
    _key("round_id", BigInteger),
    _required("reports", BigInteger),
    _required("amount_minor", BigInteger),
)
# Payees who may have left, until their credits are in a total. Triggers add those who lose a phone or a code.
leavers = sa.Table(
    "leavers",
    metadata,
    _required("payee", Text),
    _required("round_id", BigInteger),  # The round whose end their credit waits for, or zero.
    sa.Index("ix_leavers_by_round", "round_id", "payee"),
)
divisions = sa.Table(
    "divisions",
    metadata,
    _key("invoice_id", BigInteger),
    *_progress(),
    *(_required(name, BigInteger) for name in ("since", "last_credit_id", "reports", "counted_reports")),
    *(_required(name, BigInteger) for name in ("pool_minor", "divided_minor")),
    sa.Index("ix_divisions_is_finished", "is_finished"),
)
shares = sa.Table(
    "shares",
    metadata,
    _key("invoice_id", BigInteger),
    _key("payee", Text),
    _required("amount_minor", BigInteger),
    _required("part", BigInteger, server_default="0"),
    sa.Index("ix_shares_payee", "payee"),
    sa.Index("ix_shares_by_part", "invoice_id", "part"),
)
payouts = sa.Table("payouts", metadata, _key("id", Text), _required("created_at", BigInteger))
payout_lines = sa.Table(
    "payout_lines",
    metadata,
    _key("payee", Text),
    _key("payout_id", Text),
    _required("amount_minor", BigInteger),
    _required("share_minor", BigInteger, server_default="0"),
    _required("part", BigInteger, server_default="0"),
    sa.Index("ix_payout_lines_by_part", "payout_id", "part", "payee"),
)
payout_totals = sa.Table(
    "payout_totals",
    metadata,
    _key("payout_id", Text),
    *_progress(),
    *(_required(name, BigInteger) for name in ("written_at", "payees", "total_minor", "share_minor")),
)
payments = sa.Table("payments", metadata, _key("payout_id", Text), _required("paid_at", BigInteger))
bills = sa.Table(
    "bills",
    metadata,
    _key("campaign_id", BigInteger),  # Negative in a bill for a carried sum alone.
    _required("marketer", Text),
    _required("amount_minor", BigInteger),
    _required("billed_at", BigInteger),
    sa.Column("carried_minor", BigInteger),
    _required("catch_up_minor", BigInteger, server_default="0"),
    _required("catch_up_campaigns", BigInteger, server_default="0"),
)
invoices = sa.Table(
    "invoices",
    metadata,
    _key("id", BigInteger),
    _required("marketer", Text),
    *(_required(name, BigInteger) for name in ("starts_at", "ends_at", "created_at")),
    sa.Index("ix_invoices_by_marketer", "marketer", "id"),
)
invoice_lines = sa.Table(
    "invoice_lines",
    metadata,
    _key("campaign_id", BigInteger),  # So a bill is on one invoice at most.
    _required("invoice_id", BigInteger, index=True),
)
receipts = sa.Table(
    "receipts",
    metadata,
    _key("invoice_id", BigInteger),
    _required("paid_at", BigInteger),
    _required("people_share_minor", BigInteger, server_default="0"),
)
# Triggers on `bills`, `invoice_lines` and `receipts` keep these two. A restore and a replay fill those three in that
# order, which is the order of their names, so a backup leaves these out.
bill_totals = sa.Table(
    "bill_totals",
    metadata,
    _key("marketer", Text),
    *(_required(name, BigInteger) for name in ("total_minor", "uninvoiced_minor", "received_minor")),
)
uninvoiced_bills = sa.Table("uninvoiced_bills", metadata, _key("campaign_id", BigInteger))

APPEND_ONLY = (shares, payouts, payout_lines, payments, bills, invoices, invoice_lines, receipts)
"""The tables of the accounts whose rows triggers refuse to update or delete."""
