"""Faults that processes spring on themselves, and the journal in which they note what they saw.

A fault is armed by making a file with its name, and springs for the one process that deletes the file.
"""

import json
import os
import signal
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from horoball.errors import UnavailableError

TRANSACTIONS = {
    "coordinator": {
        "enrolment": "INSERT INTO devices",
        "opening": "INSERT INTO rounds",
        "upload": "INSERT INTO reports",
        "close": "UPDATE rounds SET closed_at",
        "release": "UPDATE rounds SET state=:state, released_at",
        "shredding": "UPDATE vault",
        "learning": "INSERT INTO models",
        "publication": "UPDATE publication SET model_version",
        "payout": "INSERT INTO payouts",
        "payment": "INSERT INTO payments",
        "picture": "INSERT INTO pictures",
        "campaign": "INSERT INTO campaigns",
        "results": "INSERT INTO tallies",
        "invoice": "INSERT INTO invoices",
        "receipt": "INSERT INTO receipts",
        "bill": "INSERT INTO bills",
        "carried bill": "bill carried sum",
        "later shares": ("pay people", "INSERT INTO shares"),
        "later payout lines": ("pay people", "INSERT INTO payout_lines"),
        "draft": "INSERT INTO drafts",
        "retirement": "retire draft",
        "approval": "approve campaign",
        "takedown": "take down campaign",
        "replay": ("replay decisions", "INSERT INTO decisions"),
    },
    "helper": {
        "begin": "INSERT INTO rounds",
        "verification": "INSERT INTO seeds",
        "release": "UPDATE rounds SET list_digest",
        "shredding": "UPDATE vault",
    },
    "phone": {
        "credential": "INSERT OR REPLACE INTO state (name, value) VALUES ('credential'",
        "adoption": "INSERT OR REPLACE INTO state (name, value) VALUES ('model'",
        "pictures": "INSERT OR IGNORE INTO pictures",
        "takedown": "INSERT OR IGNORE INTO takedowns",
        "wallet's loss": "DELETE FROM wallet",
        "charge": "INSERT INTO ledger",
        "acknowledgement": "DELETE FROM outbox WHERE id",
    },
}
"""The steps that each process commits. A step is known by how one of its statements starts, or several.

The name of a coordinator's transaction counts as a statement.
Other steps change the vault too. Shredding is a transaction that changes nothing else.
"""
VAULT_STEPS = {"coordinator": ("opening", "shredding"), "helper": ("begin", "release")}
"""The steps after which a server overwrites its vault's file."""
PHONE_CALLS = ("Enrol", "Download", "DownloadPictures", "Upload")
CALLS = {
    "coordinator": ("Begin", "Verify", "Release"),
    "phone": (*PHONE_CALLS, *(f"{rpc} over HTTP" for rpc in PHONE_CALLS)),
    "operator": (
        *(
            "CreatePicture",
            "CreateCampaign",
            "SaveDraft",
            "LaunchDraft",
            "ApproveCampaign",
            "TakeDownCampaign",
        ),
        *("BillCarriedSum", "CreateInvoices", "MarkInvoicePaid", "CreatePayout", "MarkPayoutPaid"),
    ),
}
UPGRADES = {
    "coordinator": "UPDATE alembic_version",
    "helper": "UPDATE alembic_version",
    "phone": "DROP TABLE ledger",
}
"""The same for the step that happens only once."""
JUMPS = {
    f"the clock of {' and '.join(roles)} jumps by {days} days": (roles, days)
    for roles in (["coordinator"], ["helper"], ["coordinator", "helper"])
    for days in (100, 400, -400)
}
LINK_FAULTS = {
    f"the link to {name} {fault}": (name, action)
    for name in ("the helper", "the coordinator's database", "the helper's database")
    for fault, action in (("goes silent", "silence"), ("is cut", "cut"))
} | {"the link to the HTTP port is cut": ("the HTTP port", "cut")}
RESTORES = {step: f"a backup from before the {step} is restored" for step in ("takedown", "billing")}
DATABASE_FAULTS = [fault for fault in LINK_FAULTS if "database" in fault]
UPGRADE_FAULTS = [
    f"{role} killed {moment} committing upgrade" for role in UPGRADES for moment in ("before", "after")
]
FAULTS = [
    *JUMPS,
    *RESTORES.values(),
    *(fault for fault in LINK_FAULTS if fault not in DATABASE_FAULTS),
    *(
        f"{role} killed {moment} committing {step}"
        for role, steps in TRANSACTIONS.items()
        for step in steps
        for moment in ("before", "after")
    ),
    *(
        f"{role} killed {moment} writing the vault's file for {step}"
        for role, steps in VAULT_STEPS.items()
        for step in steps
        for moment in ("before", "after")
    ),
    *(
        f"{role} {fault} {rpc}"
        for role, rpcs in CALLS.items()
        for rpc in rpcs
        for fault in ("loses", "repeats")
    ),
]


@dataclass(frozen=True)
class Tripwires:
    folder: Path
    role: str

    def arm(self, fault):
        """False if it is armed already."""
        was_armed = fault in self.armed()
        if not was_armed:
            (self.folder / f"{fault}.armed").touch()
        return not was_armed

    def armed(self):
        return sorted(path.stem for path in self.folder.glob("*.armed"))

    def springs(self, fault):
        return self.disarm(f"{self.role} {fault}")

    def disarm(self, fault):
        with suppress(FileNotFoundError):
            (self.folder / f"{fault}.armed").unlink()
            return True
        return False

    def steps(self, statements):
        def has(starts):
            starts = [starts] if isinstance(starts, str) else starts
            return all(any(statement.startswith(start) for statement in statements) for start in starts)

        if has(UPGRADES[self.role]):
            return ["upgrade"]
        found = [step for step, starts in TRANSACTIONS[self.role].items() if has(starts)]
        return [step for step in found if step != "shredding"] or found

    def commit(self, moment, statements):
        """Die here, if this transaction is a step whose fault is armed."""
        for step in self.steps(statements):
            self.kill(f"{moment} committing {step}")

    def kill(self, moment):
        if self.springs(f"killed {moment}"):
            os.kill(os.getpid(), signal.SIGKILL)

    def call(self, rpc, send):
        """Make a call, perhaps twice, and perhaps lose its reply."""
        reply = send()
        if self.springs(f"repeats {rpc}"):
            first = reply
            reply = send()
            assert rpc not in ("CreatePayout", "CreatePicture", "SaveDraft") or first == reply
            assert rpc not in ("CreateCampaign", "LaunchDraft") or first.campaign.name == reply.campaign.name
        if self.springs(f"loses {rpc}"):
            raise UnavailableError("UNREACHABLE", "The reply was lost.")
        return reply

    def note(self, kind, *values):
        line = json.dumps([kind, *(value.hex() if isinstance(value, bytes) else value for value in values)])
        with (self.folder / "journal").open("ab", buffering=0) as journal:
            journal.write(f"{line}\n".encode())

    def journal(self):
        entries = defaultdict(list)
        for kind, *values in map(json.loads, (self.folder / "journal").read_text().splitlines()):
            entries[kind].append(tuple(values))
        return entries
