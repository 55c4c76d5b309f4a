"""The versions of the phone's database. Add a function for each change, and never edit one that has shipped."""

import json
import struct
from sqlite3 import Connection

from horoball.credentials import hashed


def first_tables(database: Connection) -> None:
    for table in (
        "state (name TEXT PRIMARY KEY, value) WITHOUT ROWID",
        "consents (purpose TEXT PRIMARY KEY, notice_version TEXT NOT NULL, given_at REAL NOT NULL) WITHOUT ROWID",
        # `category` is an id, or until `resolved` whatever the app wrote before it had a taxonomy.
        """interests (
            category TEXT, source TEXT, liked INTEGER NOT NULL, resolved INTEGER NOT NULL,
            recorded_at REAL NOT NULL, expires_at REAL, PRIMARY KEY (category, source)
        ) WITHOUT ROWID""",
        "attributes (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
        "blocks (kind TEXT, value TEXT, PRIMARY KEY (kind, value)) WITHOUT ROWID",
        # `day` is the phone's own date as an ordinal. `pending` marks what is yet to be counted in results.
        """events (
            id INTEGER PRIMARY KEY, campaign_id INTEGER NOT NULL, kind INTEGER NOT NULL,
            at REAL NOT NULL, day INTEGER NOT NULL, pending INTEGER NOT NULL
        )""",
        # One row for each round joined. Nothing is ever taken off it.
        """ledger (
            terms_digest BLOB PRIMARY KEY, task TEXT NOT NULL, share TEXT, rho REAL NOT NULL,
            period_start INTEGER NOT NULL, period_end INTEGER NOT NULL
        ) WITHOUT ROWID""",
        """outbox (
            id INTEGER PRIMARY KEY, task TEXT NOT NULL, purpose TEXT NOT NULL,
            closes_at INTEGER NOT NULL, report BLOB NOT NULL
        )""",
        "downloads (digest BLOB NOT NULL, content BLOB NOT NULL)",
    ):
        database.execute(f"CREATE TABLE {table}")


def sliding_window(database: Connection) -> None:
    """Charges get dates, events remember the round that they were sent to, and new tables are added.

    An old charge is dated as late as it could be, and an old event that may have been sent gets an empty digest,
    until a sync has asked what became of the old rounds.
    """
    for statement in (
        """CREATE TABLE dated (
            terms_digest BLOB PRIMARY KEY, task TEXT NOT NULL, share TEXT, rho REAL NOT NULL, charged_at REAL NOT NULL
        ) WITHOUT ROWID""",
        "INSERT INTO dated SELECT terms_digest, task, share, rho, period_end FROM ledger",
        "DROP TABLE ledger",
        "ALTER TABLE dated RENAME TO ledger",
        "ALTER TABLE events ADD COLUMN sent_to BLOB",
        """UPDATE events SET sent_to = x''
           WHERE NOT pending AND at >= (SELECT given_at FROM consents WHERE purpose = 'measurement')""",
        "DELETE FROM outbox",  # No server opens a report of protocol version 1.
        "ALTER TABLE outbox ADD COLUMN terms_digest BLOB",
        "INSERT INTO state SELECT 'has_legacy_rounds', 1 WHERE EXISTS (SELECT 1 FROM ledger)",
        # `event` is empty for a purchase. `categories` is a JSON list.
        """CREATE TABLE actions (
            event TEXT, id TEXT, at REAL NOT NULL, categories TEXT NOT NULL, amount_minor INTEGER NOT NULL,
            countable INTEGER NOT NULL, kept_until REAL NOT NULL, PRIMARY KEY (event, id)
        ) WITHOUT ROWID""",
        # `id` is the campaign's. `goals` is JSON, since a window outlasts the campaign's place in the catalog.
        """CREATE TABLE entries (
            id INTEGER PRIMARY KEY, arm INTEGER NOT NULL, at REAL NOT NULL, closes_at REAL NOT NULL,
            goals TEXT NOT NULL, reserve REAL NOT NULL, pending INTEGER NOT NULL, sent_to BLOB
        )""",
        # `listing` is a catalog of one.
        "CREATE TABLE wallet (campaign_id INTEGER PRIMARY KEY, listing BLOB NOT NULL)",
        # A zero byte stands for a hash that was not kept.
        """INSERT OR IGNORE INTO state SELECT 'credential_hash', x'00' FROM state
           WHERE name IN ('credential', 'enrolled', 'erasing')""",
        "INSERT INTO state SELECT 'code_hash', x'00' FROM state WHERE name = 'enrolled'",
        "INSERT OR IGNORE INTO state SELECT 'lot_secret', randomblob(16) FROM state WHERE name = 'catalog'",
        # A datetime was stored as text.
        "UPDATE interests SET expires_at = strftime('%s', expires_at) WHERE typeof(expires_at) = 'text'",
    ):
        database.execute(statement)


def upgrade_once(database: Connection) -> None:
    """Record the hash of an unspent enrolment code, note what older releases did not keep, and add tables.

    A spent code whose hash was never kept gets no row in place of a zero byte. `horoball_sdk.upgrading` fills the
    wallet and the subjects, since only the app's configuration says which listings a phone may use.
    """
    database.execute("DELETE FROM state WHERE name = 'code_hash' AND value = x'00'")
    for (code,) in database.execute("SELECT value FROM state WHERE name = 'enrolment_code'").fetchall():
        database.execute("INSERT OR IGNORE INTO state VALUES ('code_hash', ?)", [hashed(code)])
    # An event of kind 0 is an acceptance.
    database.execute(
        """INSERT INTO state SELECT 'has_unfilled_wallet', 1 WHERE EXISTS
           (SELECT campaign_id FROM events WHERE kind = 0 EXCEPT SELECT campaign_id FROM wallet)"""
    )
    for statement in (
        # `spent` is the part of the results share that the entry's outcome has cost.
        "ALTER TABLE entries ADD COLUMN owner TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE entries ADD COLUMN spent REAL NOT NULL DEFAULT 0",
        "ALTER TABLE entries ADD COLUMN spent_at REAL",
        "CREATE TABLE takedowns (id INTEGER PRIMARY KEY, campaign_id INTEGER NOT NULL UNIQUE)",
        # `subject` is a JSON list of three lists: category ids, attributes and named events.
        "CREATE TABLE subjects (campaign_id INTEGER PRIMARY KEY, vetted_under BLOB, subject BLOB NOT NULL)",
        """INSERT INTO state SELECT 'has_unfilled_subjects', 1
           WHERE EXISTS (SELECT 1 FROM events UNION ALL SELECT 1 FROM entries)""",
    ):
        database.execute(statement)


def index_entries(database: Connection) -> None:
    """Let a sync find the entries that it needs without reading the goals of all. Drop the list of migrations."""
    database.execute(
        "CREATE INDEX IF NOT EXISTS waiting_entries ON entries (closes_at, reserve, pending) WHERE pending"
    )
    database.execute("CREATE INDEX IF NOT EXISTS sent_entries ON entries (sent_to)")
    database.execute("DROP TABLE IF EXISTS _sqlite_migrations")


def sensitive_paths(database: Connection) -> None:
    """Let an interest remember that it was sensitive, and index what entering an experiment reads.

    An older release did not count its catalogs' bytes, so a file that has had one is taken to have had many.
    """
    for statement in (
        "ALTER TABLE interests ADD COLUMN sensitive_path BLOB",
        "INSERT OR IGNORE INTO state SELECT 'has_unmarked_interests', 1 FROM state WHERE name = 'schema'",
        "INSERT OR IGNORE INTO state SELECT 'catalog_bytes_seen', 1 << 30 FROM state WHERE name = 'catalog'",
        "CREATE INDEX spent_entries ON entries (owner, spent_at, spent)",
    ):
        database.execute(statement)


def goals_apart(database: Connection) -> None:
    """Keep an entry's goals in a table of their own, and let a queued report remember what was sensitive.

    SQLite rewrites a whole row to change a part of it, and a coordinator can make goals large.
    """
    for statement in (
        "CREATE TABLE goals (id INTEGER PRIMARY KEY, goals TEXT NOT NULL)",
        "INSERT INTO goals SELECT id, goals FROM entries",
        """CREATE TABLE narrow (
            id INTEGER PRIMARY KEY, arm INTEGER NOT NULL, at REAL NOT NULL, closes_at REAL NOT NULL,
            reserve REAL NOT NULL, pending INTEGER NOT NULL, sent_to BLOB,
            owner TEXT NOT NULL DEFAULT '', spent REAL NOT NULL DEFAULT 0, spent_at REAL
        )""",
        """INSERT INTO narrow
           SELECT id, arm, at, closes_at, reserve, pending, sent_to, owner, spent, spent_at FROM entries""",
        "DROP TABLE entries",
        "ALTER TABLE narrow RENAME TO entries",
        "CREATE INDEX waiting_entries ON entries (closes_at, reserve, pending) WHERE pending",
        "CREATE INDEX sent_entries ON entries (sent_to)",
        "CREATE INDEX spent_entries ON entries (owner, spent_at, spent)",
        "ALTER TABLE outbox ADD COLUMN flags_digest BLOB",
        "INSERT OR IGNORE INTO state SELECT 'has_unbounded_goals', 1 FROM state WHERE name = 'catalog'",
        "INSERT OR IGNORE INTO state SELECT 'has_unmarked_reports', 1 FROM outbox",
    ):
        database.execute(statement)


def purchases_apart(database: Connection) -> None:
    """Move purchases into tables of their own, where each can have many lines, and note the 180 days agreed to.

    A purchase that could not count for a goal may have been sensitive, so it never counts for an audience either.
    """
    for statement in (
        """CREATE TABLE purchases (
            id TEXT PRIMARY KEY, at REAL NOT NULL, kept_from REAL NOT NULL, is_dated INTEGER NOT NULL,
            packed_lines BLOB NOT NULL
        )""",
        "CREATE TABLE bought_categories (number INTEGER PRIMARY KEY, text TEXT NOT NULL, lookup INTEGER NOT NULL)",
        "CREATE INDEX bought_texts ON bought_categories (text)",
        "INSERT INTO state SELECT 'history_days', 180 FROM (SELECT 1 FROM consents UNION SELECT 1 FROM actions)",
        "INSERT OR IGNORE INTO state SELECT 'has_unbounded_purchases', 1 FROM actions WHERE event = ''",
    ):
        database.execute(statement)
    numbers: dict[tuple[str, int], int] = {}
    query = "SELECT id, at, kept_until, categories, amount_minor, countable FROM actions WHERE event = ''"
    for id_, at, kept_until, categories, amount_minor, countable in database.execute(query).fetchall():
        texts = json.loads(categories)
        part, left_over = divmod(amount_minor, len(texts))
        lines = b""
        for text in texts:
            number = numbers.setdefault((text, 1 if countable else 2), len(numbers) + 1)
            lines += struct.pack("<dqi?", at, part if lines else part + left_over, number, bool(lines))
        database.execute(
            "INSERT INTO purchases VALUES (?, ?, ?, 0, ?)", [id_, at, kept_until - 180 * 86_400, lines]
        )
    rows = [(number, *category) for category, number in numbers.items()]
    database.executemany("INSERT INTO bought_categories VALUES (?, ?, ?)", rows)
    for statement in (
        """CREATE TABLE named (
            event TEXT, id TEXT, at REAL NOT NULL, countable INTEGER NOT NULL, kept_until REAL NOT NULL,
            PRIMARY KEY (event, id)
        ) WITHOUT ROWID""",
        "INSERT INTO named SELECT event, id, at, countable, kept_until FROM actions WHERE event != ''",
        "DROP TABLE actions",
        "ALTER TABLE named RENAME TO actions",
    ):
        database.execute(statement)


def pictures(database: Connection) -> None:
    """Keep the catalog's pictures, and a copy of its own with each accepted offer."""
    for statement in (
        "CREATE TABLE pictures (digest TEXT PRIMARY KEY, content BLOB NOT NULL)",
        "ALTER TABLE wallet ADD COLUMN picture_digest TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE wallet ADD COLUMN picture BLOB",
    ):
        database.execute(statement)


MIGRATIONS = (
    first_tables,
    sliding_window,
    upgrade_once,
    index_entries,
    sensitive_paths,
    goals_apart,
    purchases_apart,
    pictures,
)
VERSION = len(MIGRATIONS)
"""The number of migrations. A file keeps in its header how many it has had."""


def migrate(database: Connection, version: int = VERSION) -> None:
    """Apply the migrations that a file lacks, up to a version. The caller provides the transaction."""
    [(applied,)] = database.execute("PRAGMA user_version").fetchall()
    for number, migration in enumerate(MIGRATIONS[applied:version], applied + 1):
        migration(database)
        database.execute(f"PRAGMA user_version = {number}")
