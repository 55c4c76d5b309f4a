"""The helper's part in the private sum.

The helper assumes that the coordinator lies. Whatever it is asked, a report's share leaves in two forms only: its
evaluations at one point, and one sum, whose noise is drawn once and stored before it is returned.
"""

import hashlib
import secrets
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import Any

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import ExhaustedError, InvalidError, NotFoundError, RefusedError, UnavailableError
from horoball.private_sum import protocol, shares
from horoball.private_sum.protocol import VerifierShare
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import SealedShare, SignedKey
from horoball.private_sum.shares import Words
from horoball.private_sum.terms import Terms
from horoball.wire.private_sum import decode_terms, encode_terms
from horoball_server.helper.config import SIGNING_KEY_FILE
from horoball_server.helper.folder import RELEASE_SECONDS, HelperFolder
from horoball_server.helper.tables import rounds, seeds
from horoball_server.keys.keyring import RELAY_SECONDS, Keyring
from horoball_server.noise import discrete_gaussian
from horoball_server.runtime.cores import map_on_cores
from horoball_server.runtime.database import keep_quiet
from horoball_server.runtime.server_clock import ClockReading

NONCE_BYTES = 32
IDS_PER_QUERY = 1_000
# Every batch runs these, and building a statement costs more than running it.
_ROUND = sa.select(rounds).filter_by(digest=sa.bindparam("digest"))
_LOCKED_ROUND = _ROUND.with_for_update()
_SEEDS = sa.select(seeds.c.report_id, seeds.c.seed).where(
    seeds.c.round_id == sa.bindparam("round_id"), seeds.c.report_id.in_(sa.bindparam("ids", expanding=True))
)


class Aggregator:
    """The helper's side of a round: it records the terms, verifies each report's seed, and releases one noisy sum."""

    def __init__(self, folder: HelperFolder) -> None:
        self._least_cohort = folder.config.least_cohort
        self._clock = folder.clock
        self._database = folder.database
        self._vault = folder.vault
        signing_key = (folder.path / SIGNING_KEY_FILE).read_bytes()
        self._signing_key = Ed25519PrivateKey.from_private_bytes(signing_key)

    def signed_key(self) -> SignedKey:
        """Return the helper's newest public HPKE key, signed so that the coordinator can pass it on to phones."""
        with self._database.reading() as connection:
            public_key = self._vault.read(connection).public_key
        return SignedKey.sign(public_key, int(self._clock.now()) + RELAY_SECONDS, self._signing_key)

    def compare_clocks(self, coordinators: ClockReading) -> ClockReading:
        self._clock.hear(coordinators)
        return self._clock.reading()

    def begin(self, terms: Terms) -> bytes:
        """Record a round's terms, and return the helper's nonce for them. A repeated call gets the same nonce."""
        terms.validate()
        self._check_clock(terms, until=terms.closes_at)
        least = self._least_cohort
        if terms.least_cohort < least:
            message = f"This helper needs a least cohort of {least}, not {terms.least_cohort}."
            raise RefusedError("WEAK_TERMS", message, field="terms.least_cohort")
        now = int(self._clock.now())
        with self._vault.changing() as (connection, keyring):
            nonce: bytes | None = connection.scalar(sa.select(rounds.c.nonce).filter_by(digest=terms.digest))
            if nonce is None:
                self._clock.checked_now()
                today = sa.select(sa.func.count()).where(
                    rounds.c.begun_at.between(now - DAY_SECONDS + 1, now + DAY_SECONDS)
                )
                if connection.execute(today).scalar_one() >= limits.MAX_ROUNDS_PER_DAY:
                    message = "The helper has begun its most rounds for one day."
                    raise ExhaustedError("TOO_MANY_ROUNDS", message)
                nonce = secrets.token_bytes(NONCE_BYTES)
                row = {"digest": terms.digest, "terms": encode_terms(terms), "closes_at": terms.closes_at}
                connection.execute(rounds.insert().values(**row, nonce=nonce, begun_at=now))
                keyring.add_round(terms.digest)
        return nonce

    def verify(
        self, digest: bytes, batch: Sequence[tuple[bytes, SealedShare]]
    ) -> list[VerifierShare | Rejection]:
        """Store a batch of (report id, sealed seed), and return the helper's part in checking each report's proof.

        A report gets a rejection instead if its seed does not open, or if its id already has another seed.
        """
        if len(batch) > limits.MAX_VERIFY_BATCH:
            message = f"A batch holds at most {limits.MAX_VERIFY_BATCH} reports."
            raise InvalidError("BATCH_TOO_LARGE", message, field="seeds")
        with self._database.reading() as connection:
            keyring = self._vault.read(connection)
            round_, terms = _round(connection, digest)
        self._check_clock(terms, until=terms.closes_at)
        keys = keyring.private_keys
        opened = [
            (report_id, protocol.open_as_helper(report_id, share, terms, keys)) for report_id, share in batch
        ]
        kept = self._keep_seeds(round_, opened, keyring)
        points = {
            key_id: protocol.verification_point(key.private_bytes_raw(), terms)
            for key_id, key in keys.items()
        }
        seeds_at = [
            (seed, points[share.key_id])
            for seed, (_, share) in zip(kept, batch, strict=True)
            if not isinstance(seed, Rejection)
        ]
        verified = map_on_cores(partial(_verify_seeds, terms=terms), protocol.in_groups(seeds_at, terms))
        answers = iter([answer for group in verified for answer in group])
        return [seed if isinstance(seed, Rejection) else next(answers) for seed in kept]

    def release(self, digest: bytes, report_ids: Iterable[bytes], *, cohort: int) -> bytes:
        """Return the noisy sum of the helper's shares of these reports, whose ids must ascend and number `cohort`.

        A round is released for only one list of reports. The same list gets the same bytes again, and any other list
        is refused.
        """
        with self._database.reading() as connection:
            keyring = self._vault.read(connection)
            round_, terms = _round(connection, digest)
        self._check_clock(terms, until=terms.closes_at + RELEASE_SECONDS)
        if not terms.least_cohort <= cohort <= terms.greatest_cohort:
            message = (
                f"The terms need {terms.least_cohort:,} to {terms.greatest_cohort:,} reports, not {cohort:,}."
            )
            reason = "SHORT_COHORT" if cohort < terms.least_cohort else "COHORT_TOO_LARGE"
            raise RefusedError(reason, message, field="cohort")
        listed = _ReportList(report_ids, cohort)
        noisy_share = round_.noisy_share
        if noisy_share is None:
            # The slow part holds no lock. If two callers get here, the first answer stored is the only one.
            cipher = keyring.round_cipher(digest)
            parts = (self._listed_seeds(round_, part, cipher) for part in listed)
            total = protocol.aggregate(map_on_cores(partial(_sum_seeds, terms=terms), parts), terms)
            noisy_share = protocol.release(total, terms, discrete_gaussian).tobytes()
        list_digest = listed.digest()
        with self._vault.changing() as (connection, keyring):
            released = _reread(connection, round_, lock=True)
            if released.list_digest is None:
                answer = {"list_digest": list_digest, "noisy_share": noisy_share}
                connection.execute(rounds.update().filter_by(id=round_.id).values(answer))
                keyring.drop_round(digest)
                released = _reread(connection, round_)
        if released.list_digest != list_digest:
            raise RefusedError("ALREADY_RELEASED", "The round was released for another list of reports.")
        return bytes(released.noisy_share)

    def _keep_seeds(
        self, round_: Any, opened: Sequence[tuple[bytes, bytes | Rejection]], keyring: Keyring
    ) -> list[bytes | Rejection]:
        """Store each (report id, seed) durably. Return the seeds, with a rejection for any whose id has another."""
        with self._database.writing() as connection:
            keep_quiet(connection)
            if _reread(connection, round_, lock=True).list_digest is not None:
                raise RefusedError("ROUND_CLOSED", "The round has been released.")
            cipher = keyring.round_cipher(round_.digest)
            stored = _seeds(connection, round_.id, [report_id for report_id, _ in opened])
            kept: list[bytes | Rejection] = []
            fresh = []
            for report_id, seed in opened:
                if isinstance(seed, Rejection):
                    kept.append(seed)
                    continue
                encrypted = cipher.encrypt(seed, [report_id])  # AES-SIV: the same seed gives the same bytes.
                if report_id not in stored:
                    stored[report_id] = encrypted
                    fresh.append({"round_id": round_.id, "report_id": report_id, "seed": encrypted})
                kept.append(seed if stored[report_id] == encrypted else Rejection.REPORT_ID_TAKEN)
            if fresh:
                connection.execute(seeds.insert(), fresh)
        return kept

    def _listed_seeds(self, round_: Any, report_ids: Sequence[bytes], cipher: AESSIV) -> list[bytes]:
        """Return the decrypted seeds of these reports, or raise if any has none."""
        with self._database.reading() as connection:
            found = _seeds(connection, round_.id, report_ids)
            if len(found) == len(report_ids):
                return [cipher.decrypt(seed, [report_id]) for report_id, seed in found.items()]
            if _reread(connection, round_).list_digest is not None:  # Its seeds are being deleted.
                raise UnavailableError("CONCURRENT_CHANGE", "The round has just been released. Try again.")
        message = "The list names a report that was not verified."
        raise RefusedError("UNKNOWN_REPORT", message, field="report_ids")

    def _check_clock(self, terms: Terms, *, until: int) -> None:
        now = self._clock.now()
        skew = limits.SERVER_CLOCK_SKEW_SECONDS
        if now < terms.opens_at - skew:
            raise RefusedError("WINDOW_AHEAD", "By the helper's clock, the round has not opened yet.")
        if now > until + skew:
            raise RefusedError("WINDOW_OVER", "By the helper's clock, the round's time is over.")


class _ReportList:
    """The list of report ids that a release names, read once and in parts.

    The ids must ascend, so that a repeated id is noticed without holding the whole list in memory.
    """

    def __init__(self, report_ids: Iterable[bytes], cohort: int) -> None:
        self._ids = iter(report_ids)
        self._cohort = cohort
        self._hash = hashlib.sha256()
        self._count = 0
        self._last = b""

    def __iter__(self) -> Iterator[list[bytes]]:
        while part := list(islice(self._ids, IDS_PER_QUERY)):
            if any(earlier >= later for earlier, later in pairwise([self._last, *part])):
                message = "The list must name each report once, in ascending order."
                raise InvalidError("UNSORTED_LIST", message, field="report_ids")
            self._hash.update(b"".join(part))
            self._count += len(part)
            self._last = part[-1]
            if self._count > self._cohort:
                break
            yield part

    def digest(self) -> bytes:
        """Read the rest of the list, and return the hash of all its ids. Raise if their number is not the cohort."""
        for _ in self:
            pass
        if self._count != self._cohort:
            raise InvalidError("WRONG_COHORT", "The list is not as long as it says.", field="cohort")
        return self._hash.digest()


def _verify_seeds(seeds_at: Iterable[tuple[bytes, int]], terms: Terms) -> list[VerifierShare]:
    """Expand each (seed, verification point) into the helper's part in checking its report's proof."""
    return protocol.verify_all(
        ((protocol.helpers_share(seed, terms), point) for seed, point in seeds_at), terms
    )


def _sum_seeds(part: Iterable[bytes], terms: Terms) -> Words:
    """Return the sum of the shares that some seeds expand to."""
    return protocol.aggregate((shares.helpers_words(seed, terms.length) for seed in part), terms)


def _round(connection: sa.Connection, digest: bytes, *, lock: bool = False) -> tuple[Any, Terms]:
    """Return the record and the terms of the round with this digest. With `lock`, the record is locked for update."""
    row = connection.execute(_LOCKED_ROUND if lock else _ROUND, {"digest": digest}).first()
    if row is None:
        raise NotFoundError("UNKNOWN_ROUND", "The helper has begun no such round.", field="terms_digest")
    return row, decode_terms(row.terms)


def _reread(connection: sa.Connection, round_: Any, *, lock: bool = False) -> Any:
    """Read a round's record again, and raise UNKNOWN_ROUND if it has been replaced meanwhile.

    After a restore, the same terms can be begun again with a new nonce. The record that was lost may have been
    released, so work that started under it must not finish under the new one.
    """
    row, _ = _round(connection, round_.digest, lock=lock)
    if row.nonce != round_.nonce:
        message = "The helper has lost its record of the round."
        raise NotFoundError("UNKNOWN_ROUND", message, field="terms_digest")
    return row


def _seeds(connection: sa.Connection, round_id: int, report_ids: Sequence[bytes]) -> dict[bytes, bytes]:
    """Return the encrypted seeds that are stored for any of these reports, by report id."""
    rows = connection.execute(_SEEDS, {"round_id": round_id, "ids": report_ids})
    return dict(rows.all())
