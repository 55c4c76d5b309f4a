"""Kills, lost replies, repeated calls, clock jumps, silent links and restores, from enrolment to payouts and invoices.

The seed fixes which faults strike in which cycle. Set HOROBALL_FAULT_SEED to try another, and HOROBALL_FAULTS
to strike more or fewer in all.
"""

import math
import os
import random

import pytest

from tests.operations.faults.checks import Books
from tests.operations.faults.rig import FaultRig
from tests.operations.faults.thawing import RELEASES
from tests.operations.faults.tripwires import DATABASE_FAULTS, FAULTS, JUMPS, LINK_FAULTS, UPGRADE_FAULTS

SEED = int(os.environ.get("HOROBALL_FAULT_SEED", "1"))
TOTAL = int(os.environ.get("HOROBALL_FAULTS", "1250"))
COUNTS = {"sqlite": TOTAL - TOTAL // 5, "postgresql": TOTAL // 5}
"""The number of faults for each store, split between a new deployment and an upgrade from each frozen release."""
STARTS = [None, *RELEASES]
ARMED_AT_ONCE = 45
MOST_CYCLES = 10
"""A step may have passed before its fault was armed, or be cut off by another."""


def survive(folder, faults, *, seed, release=None, new_postgres=None):
    with FaultRig(folder, seed=seed, release=release, new_postgres=new_postgres) as rig:
        books = Books(rig)
        if release == RELEASES[0]:
            faults = [*UPGRADE_FAULTS, *faults[len(UPGRADE_FAULTS) :]]
        for start in range(0, len(faults), ARMED_AT_ONCE):
            waiting = faults[start : start + ARMED_AT_ONCE]
            for _ in range(MOST_CYCLES):
                waiting = [fault for fault in waiting if not rig.wires.arm(fault)]
                if rig.wires.armed():
                    rig.cycle()
            assert waiting == rig.wires.armed() == []
        rig.sync_all()
        for payout_id in *books.payouts, "last":
            rig.pay(payout_id)
        accounts = rig.call("GetAccounts")
        invoices = rig.invoices()
        rig.stop()
        released = books.check(accounts, invoices)
        noticed = {abs(days) for (days,) in rig.wires.journal()["jump"]}
        assert max(noticed) >= 98 or JUMPS.keys().isdisjoint(faults)
    print(f"\n{len(faults)} faults of {len(set(faults))} kinds; {released} releases; {rig.restores} restores")
    print(f"{len(rig.truth)} experiments, and as many takedowns and carried bills")


@pytest.fixture(autouse=True)
def _quiet_resource_tracker(monkeypatch):
    monkeypatch.setenv("PYTHONWARNINGS", "ignore:resource_tracker")  # It tidies up after killed processes.


@pytest.mark.slow
def test_the_faults_around_the_vault_and_some_others_lose_and_double_nothing(tmp_path):
    faults = [fault for fault in FAULTS if fault not in LINK_FAULTS]
    random.Random(SEED).shuffle(faults)
    faults.sort(key=lambda fault: "vault" not in fault and "shredding" not in fault)
    survive(tmp_path, faults[:25], seed=SEED)


@pytest.mark.slow
@pytest.mark.faults
@pytest.mark.parametrize("release", STARTS, ids=lambda path: f"from {path.name}" if path else "new")
@pytest.mark.parametrize("store", COUNTS)
def test_no_fault_loses_or_doubles_a_report_a_release_a_charge_or_any_money(
    tmp_path, request, store, release
):
    new_postgres = request.getfixturevalue("new_postgres") if store == "postgresql" else None
    kinds = FAULTS + DATABASE_FAULTS * bool(new_postgres)
    seed = f"{SEED} {store} {STARTS.index(release)}"
    count = len(range(STARTS.index(release), COUNTS[store], len(STARTS)))
    chance = random.Random(seed)
    faults = [
        fault for _ in range(math.ceil(count / len(kinds))) for fault in chance.sample(kinds, len(kinds))
    ]
    survive(tmp_path, faults[:count], seed=seed, release=release, new_postgres=new_postgres)
