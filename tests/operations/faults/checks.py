"""What must add up after a run of faults."""

import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa

from horoball.private_sum import shares
from horoball.tasks import outcomes
from horoball.tasks.results import EventKind
from horoball.wire.private_sum import decode_terms
from horoball.wire.public import decode_arrays
from horoball_server.coordinator.rules.bills import Bill
from tests.operations.faults.rig import COHORT, PRICE_MINOR, ROGUE

OUTCOMES = {
    "entered": outcomes.ENTERED,
    "reached": outcomes.REACHED,
    "accepted": outcomes.ACCEPTED,
    "visited": outcomes.CONVERTED[0],
}


class Books:
    """What was stored before the run. `check` compares what has been added with what the processes saw."""

    def __init__(self, rig):
        self._rig = rig
        [(self._last_round, self._last_model)] = rig.rows(
            "SELECT (SELECT coalesce(max(id), 0) FROM rounds), max(version) FROM models"
        )
        self._earned = Counter(dict(rig.rows("SELECT payee, sum(amount_minor) FROM credits GROUP BY payee")))
        self.payouts = [name for (name,) in rig.rows("SELECT id FROM payouts")]
        has_pictures = sa.inspect(rig.engine()).has_table("pictures")
        self._pictures = dict(rig.rows("SELECT digest, content FROM pictures")) if has_pictures else {}

    def check(self, accounts, invoices):
        """The servers have stopped. Return the number of rounds that were released."""
        self._journal = self._rig.wires.journal()
        released = self._check_sums()
        self._check_experiments(released)
        self._check_tallies(released)
        self._check_invoices(released, accounts, invoices)
        self._check_pay(accounts, invoices)
        self._check_ledgers()
        self._check_pictures()
        self._check_takedowns()
        self._check_what_clocks_could_harm()
        return len(released)

    def _check_sums(self):
        """Check that each total is the acknowledged vectors plus one draw of each server's noise, used once."""
        journal = self._journal
        rows = self._rig.rows
        released = []
        vectors = {report_id: words(vector) for report_id, vector in journal["vector"]}
        helper_draws = {draw for (draw,) in journal["helper noise"]}
        own_draws = [words(draw) for (draw,) in journal["coordinator noise"]]
        new = f"rounds.id > {self._last_round}"
        for encoded, content in rows(
            f"SELECT terms, content FROM rounds JOIN blobs ON blobs.digest = total_digest AND {new}"
        ):
            terms = decode_terms(encoded)
            total = shares.words(content)
            cohort = {
                report_id for _, digest, report_id in journal["acknowledged"] if digest == terms.digest.hex()
            }
            assert len(cohort) >= COHORT
            assert terms.task == "results" or all(vectors[report_id].any() for report_id in cohort)
            exact = np.sum([vectors[report_id] for report_id in cohort], axis=0, dtype=shares.WORD)
            rests = [(total - exact - draw).tobytes().hex() for draw in own_draws if len(draw) == len(total)]
            [helpers] = (rest for rest in rests if rest in helper_draws)
            helper_draws.remove(helpers)
            assert (
                len({share for digest, share in journal["helper share"] if digest == terms.digest.hex()}) == 1
            )
            released.append((terms, *(summed.view(np.int64) / terms.unit for summed in (exact, total))))
        notes = rows(f"SELECT note FROM rounds WHERE state = 'abandoned' AND {new}")
        assert set(notes) <= {("The coordinator was restored from a backup.",)}
        assert len(notes) <= self._rig.restores
        assert len(rows(f"SELECT id FROM rounds WHERE state IN ('released', 'done') AND {new}")) == len(
            released
        )
        learned = rows(f"SELECT note FROM models WHERE version > {self._last_model} ORDER BY version")
        done = rows(f"SELECT id FROM rounds WHERE state = 'done' AND lane = 'learning' AND {new} ORDER BY id")
        assert learned == [(f"training round {number}",) for (number,) in done] != []
        return released

    def _check_experiments(self, released):
        """Without their noise, the releases hold each outcome once, in its own arm."""
        counted = defaultdict(Counter)
        for _, inputs, exact, _ in self._results(released):
            layout = outcomes.OutcomeLayout(inputs)
            values = exact[inputs["weights"].size : -1].reshape(-1, outcomes.WIDTH)
            for campaign_id, arms in layout.rows.items():
                for arm, row in enumerate(values[arms]):
                    for name, place in OUTCOMES.items():
                        counted[campaign_id][arm, name] += round(
                            row[place] / layout.weights[campaign_id][place]
                        )
        assert {campaign_id: +counted[campaign_id] for campaign_id in self._rig.truth} == self._rig.truth

    def _check_tallies(self, released):
        """What is stored of each campaign is what each release holds, noise and all."""
        query = "SELECT campaign_id, round_id, accepted, first_views, dismissed, outcomes FROM tallies"
        stored = {row[:2]: row[2:] for row in self._rig.rows(f"{query} WHERE round_id > {self._last_round}")}
        for terms, inputs, _, total in self._results(released):
            weights = inputs["weights"]
            layout = outcomes.OutcomeLayout(inputs)
            counts = total[: weights.size].reshape(weights.shape) / weights
            values = total[weights.size : -1].reshape(-1, outcomes.WIDTH)
            for campaign_id, row in zip(inputs["campaign_ids"].tolist(), counts, strict=True):
                *tally, arms = stored.pop((campaign_id, terms.round_id))
                assert tally == pytest.approx(row[:3])
                if campaign_id in layout.rows:
                    sums = (json.loads(arms) if isinstance(arms, str) else arms)["sums"]
                    places = list(OUTCOMES.values())
                    noisy = values[layout.rows[campaign_id]][:, places] / layout.weights[campaign_id][places]
                    assert np.array(sums)[:, places] == pytest.approx(noisy)
        assert stored == {}

    def _check_invoices(self, released, accounts, invoices):
        """Check that each acceptance is released, each release billed or carried, and each bill invoiced, once."""
        true = Counter()
        noisy = Counter()
        for _, inputs, *sums in self._results(released):
            weights = inputs["weights"]
            for counter, values in zip((true, noisy), sums, strict=True):
                counts = values[: weights.size].reshape(weights.shape) / weights
                counter.update(
                    dict(zip(inputs["campaign_ids"].tolist(), counts[:, EventKind.ACCEPTED], strict=True))
                )
        query = "SELECT campaign_id, amount_minor, carried_minor, catch_up_minor FROM bills"
        bills = {row[0]: Bill(*row[1:]) for row in self._rig.rows(query)}
        accepted = {campaign_id: truth[1, "accepted"] for campaign_id, truth in self._rig.truth.items()}
        for campaign_id, count in (accepted | self._rig.taken_down).items():
            assert round(true[campaign_id]) == count
            counted_minor = round(noisy[campaign_id]) * PRICE_MINOR
            bill = bills[campaign_id]
            assert (bill.amount_minor, bill.carried_minor) in [(counted_minor, None), (0, counted_minor)]
        uncharged_minor = sum((bill.carried_minor or 0) - bill.catch_up_minor for bill in bills.values())
        assert uncharged_minor + self._rig.topped_up_minor == sum(accounts.carried_minor.values())
        carried_bills_minor = [bill.catch_up_minor for key, bill in bills.items() if key < 0]
        assert sorted(carried_bills_minor) == sorted(self._rig.carried_bills_minor)
        lines = [line for invoice in invoices for line in invoice.lines]
        own_lines = [(line.campaign, line.amount_minor) for line in lines if line.campaign]
        assert sorted(own_lines) == sorted(
            (f"campaigns/{id_}", bill.amount_minor) for id_, bill in bills.items() if id_ > 0
        )
        catch_ups = [bill.catch_up_minor for bill in bills.values() if bill.catch_up_minor]
        assert sorted(line.amount_minor for line in lines if not line.campaign) == sorted(catch_ups)
        assert {
            number for (number,) in self._rig.rows("SELECT id FROM campaigns WHERE was_approved")
        } <= bills.keys()
        assert (
            sum(accounts.billed_minor.values())
            == accounts.received_minor
            == sum(line.amount_minor for line in lines)
        )

    def _check_pay(self, accounts, invoices):
        """Check that each report to a learning round earns one credit, and that half of each invoice is shared once."""
        rows = self._rig.rows
        learning = {digest.hex() for (digest,) in rows("SELECT digest FROM rounds WHERE lane = 'learning'")}
        acknowledged = set(self._journal["acknowledged"])
        flat = self._earned + Counter(phone for phone, digest, _ in acknowledged if digest in learning)
        paid_flat = Counter()
        paid_shares = Counter()
        for line in (line for lines in self._rig.paid.values() for line in lines):
            paid_flat[line.payee] += line.amount_minor - line.share_minor
            paid_shares[line.payee] += line.share_minor
        assert paid_flat == flat
        assert paid_shares == Counter(
            dict(rows("SELECT payee, sum(amount_minor) FROM shares GROUP BY payee"))
        )
        pool_minor = sum(invoice.total_minor // 2 for invoice in invoices)
        assert (paid_shares.total(), accounts.share_held_minor) == (pool_minor, 0)
        assert accounts.earned_minor == accounts.paid_minor == flat.total() + pool_minor

    def _check_ledgers(self):
        """Whatever left a phone, accepted or not, was charged in full, and left in only one form."""
        rig = self._rig
        vectors = dict(self._journal["vector"])
        rounds = {
            terms.digest.hex(): terms
            for (encoded,) in rig.rows("SELECT terms FROM rounds")
            for terms in [decode_terms(encoded)]
        }
        for path in *rig.retired, *rig.phones:
            with closing(sqlite3.connect(path)) as database:
                charged = {
                    digest.hex(): rho
                    for digest, rho in database.execute("SELECT terms_digest, rho FROM ledger")
                }
            sent = [
                (digest, report_id)
                for phone, digest, report_id in set(self._journal["sent"])
                if phone == path.stem
            ]
            assert len(sent) == len(dict(sent)) > 0
            new = {digest for digest, terms in rounds.items() if terms.round_id > self._last_round}
            assert charged.keys() & new == dict(sent).keys() & new
            for digest, report_id in sent:
                if rounds[digest].round_id <= self._last_round:  # It was charged before the freeze.
                    assert charged[digest] > 0
                    continue
                terms = rounds[digest]
                vector = words(vectors[report_id]).view(np.int64)
                squared_norm = int(vector @ vector) if terms.task == "results" else terms.bound**2
                assert charged[digest] == pytest.approx(terms.charge(squared_norm))
        for path in rig.folder.rglob("*.db"):
            with closing(sqlite3.connect(path)) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    def _check_pictures(self):
        """Each campaign's picture is stored once and whole, and no phone holds a part of one."""
        stored = self._rig.rows("SELECT digest, content FROM pictures")
        named = self._rig.rows("SELECT pictures FROM campaigns WHERE pictures != ''")
        expected = self._pictures | self._rig.pictures
        assert sorted(stored) == sorted(expected.items())
        assert sorted(named) == sorted((digest,) for digest in expected)
        for path in *self._rig.retired, *self._rig.phones:
            with closing(sqlite3.connect(path)) as database:
                assert set(database.execute("SELECT digest, content FROM pictures")) <= set(stored)

    def _check_takedowns(self):
        """Each draft of the rogue became one campaign, which is still taken down, and whose picture is not listed."""
        rows = self._rig.rows
        stored = rows(f"SELECT id, review FROM campaigns WHERE marketer = '{ROGUE}'")
        assert dict(stored) == dict.fromkeys(self._rig.taken_down, "taken_down")
        assert rows(f"SELECT digest FROM pictures WHERE marketer = '{ROGUE}' AND is_listed") == []

    def _check_what_clocks_could_harm(self):
        rig = self._rig
        now = self._rig.clock.now()
        assert sorted(rig.rows("SELECT payee FROM devices")) == sorted((path.stem,) for path in rig.phones)
        assert rig.rows("SELECT min(version) FROM models") == [(1,)]
        opened = [
            decode_terms(encoded).opens_at
            for (encoded,) in rig.rows(f"SELECT terms FROM rounds WHERE id > {self._last_round}")
        ]
        assert rig.started_at <= min(opened) <= max(opened) <= now + 1
        assert rig.rows(f"SELECT campaign_id FROM bills WHERE billed_at > {now + 1}") == []

    def _results(self, released):
        blobs = dict(self._rig.rows("SELECT digest, content FROM blobs"))
        return [
            (terms, decode_arrays(blobs[terms.inputs_digest]), *sums)
            for terms, *sums in released
            if terms.task == "results"
        ]


def words(text):
    return shares.words(bytes.fromhex(text))
