"""The rehearsal of a round on an invented person, which tells how long the real one may take on this host.

Joining a round is the one large piece of work on personal data that has to come between two calls. A rehearsal runs the
same code first, for a person whose data is as large as the coordinator could have made the real one's. That warms the
code and every cache of public data, and its time depends on nothing that the person did. Work that only repeats one
step for each interest or purchase is timed on a sample.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from horoball import limits
from horoball.arrays import Ints
from horoball.errors import RefusedError
from horoball.offers.goals import Goal
from horoball.offers.subject import Subject
from horoball.private_sum.shares import WORD
from horoball.schema import Person, Purchases, Schema
from horoball.schema.taxonomy import Taxonomy
from horoball.tasks.registry import TASKS, Purpose
from horoball.tasks.results import EventKind, ResultsTask
from horoball_sdk.contributions import learning_contribution
from horoball_sdk.offers import ExperimentEntry
from horoball_sdk.phone import Phone
from horoball_sdk.purchases import ResolvedLines
from horoball_sdk.store.downloads import Download, DownloadStore
from horoball_sdk.store.history import MOST_OUTCOMES
from horoball_sdk.store.ledger import Ledger
from horoball_sdk.store.preferences import InterestRow
from horoball_sdk.store.purchases import LINE, BoughtCategory, Lookup, PurchaseRow, packed
from horoball_sdk.store.storage import ExclusiveStorage
from horoball_sdk.store.store import Store
from horoball_sdk.sync.reporting import Round, read_person, sealed, take_contribution
from horoball_sdk.sync.timing_slots import pad_seconds
from horoball_sdk.vetting import MOST_BYTES_IN_A_ROUND, MOST_SUBJECTS_IN_A_ROUND

# A busy person's own data, which no coordinator can add to. The pad's margin covers several times as much.
INVENTED_INTERESTS = 5_000  # As many pages as Facebook lets one person like.
SAMPLED_INTERESTS = 100
"""How many of the invented interests are stored and read back. The time for the rest follows in proportion."""
INVENTED_EVENTS = 1_000
SAMPLED_PURCHASES = SAMPLED_INTERESTS * limits.MAX_STORED_LINES // limits.MAX_BOUGHT_CATEGORIES
"""How many purchases are stored and read back. They have as many lines for each category as the fullest phone."""
LONGEST_PAD_SECONDS = 120
"""The longest pad that a phone sleeps out. A rehearsal that asks for more was suspended, or the round is too large."""
_LEAST_ID_BYTES = 4
"""What an id takes in an entry's stored goals beside its own text: two quotes, a comma and a space."""
_LEVEL_BYTES = 100
"""About how many bytes can be hashed in the time that one more level adds to building a path. Chosen, and not tuned."""
_REHEARSED_SECONDS: dict[bytes, float] = {}
"""How long the latest rehearsals took, by terms digest, so that the phones of one process rehearse a round once."""


def pad_for(phone: Phone, round_: Round) -> float:
    """Return the seconds to allow for joining a round on this host, or raise TOO_SLOW. No personal data is read."""
    with phone.store.reading():
        size = round_.terms.length + len(phone.required_schema().taxonomy)
        if isinstance(round_.task, ResultsTask):
            size += MOST_OUTCOMES * phone.store.state.widest_goals // WORD.itemsize
    if TASKS[round_.terms.task].share is None:  # The task reads no personal data.
        return pad_seconds(size)
    seconds = _REHEARSED_SECONDS.get(round_.terms.digest)
    if seconds is None:
        seconds = _rehearse(phone, round_)
        if len(_REHEARSED_SECONDS) >= limits.MAX_OPEN_ROUNDS:
            forget()
        _REHEARSED_SECONDS[round_.terms.digest] = seconds
    return pad_seconds(size, seconds)


def forget() -> None:
    """Drop the rehearsals so far, so that a round which is put off is rehearsed again on the host as it is then."""
    _REHEARSED_SECONDS.clear()


def _rehearse(real: Phone, round_: Round) -> float:
    """Return the seconds that this host takes to make a round's report for an invented person."""
    with _invented_phone(real) as phone:
        if isinstance(round_.task, ResultsTask):
            _invent_subjects(phone)
            _invent_history(phone, round_.task)
            _invent_abandoned_reports(phone.store, round_.abandoned)
            seconds = _timed(phone, lambda: sealed(phone, round_, take_contribution(phone, round_).vector))
            if phone.store.state.widest_goals:
                seconds += _rehearse_reading_purchases(phone) + _rehearse_goals(phone)
        else:
            seconds = _rehearse_learning(phone, round_)
    if pad_seconds(0, seconds) > LONGEST_PAD_SECONDS:
        raise RefusedError("TOO_SLOW", "This phone would take too long over the round.")
    return seconds


def _rehearse_learning(phone: Phone, round_: Round) -> float:
    """Return the seconds to read the invented interests and purchases, and to make a learning round's report."""
    schema = phone.required_schema()
    taxonomy = schema.taxonomy
    deepest = np.lexsort((-taxonomy.depths, taxonomy.sensitive))[:INVENTED_INTERESTS]  # These cost the most.
    person = _invented_person(schema, deepest)
    for attribute in schema.attributes:
        phone.store.attributes.add(attribute.name, attribute.values[-1])
    with_names = phone.store.state.resolving
    dearest = _dearest_to_read(taxonomy)
    samples = []
    for _ in range(3):  # The median leaves out a cold start or a pause, which must not be multiplied.
        _store_interests(phone, dearest, with_names=with_names)
        samples.append(_timed(phone, lambda: read_person(phone)))
    reading = sorted(samples)[1] * (INVENTED_INTERESTS + limits.MAX_BOUGHT_CATEGORIES) / SAMPLED_INTERESTS
    reading += _rehearse_reading_purchases(phone, with_names=with_names)
    making = _timed(
        phone, lambda: sealed(phone, round_, learning_contribution(round_.terms, round_.task, person).vector)
    )
    return reading + making


def _rehearse_reading_purchases(phone: Phone, *, with_names: bool = False) -> float:
    """Return the seconds to read the most purchases that a phone keeps, after looking up their names if asked to."""
    store = phone.store
    taxonomy = phone.required_schema().taxonomy
    now = phone.clock.now()
    ids = islice(cycle(taxonomy.ids[category] for category in _dearest_to_read(taxonomy)), SAMPLED_INTERESTS)
    lookup = Lookup.PENDING if with_names else Lookup.FOUND
    numbered = [(BoughtCategory(id_, lookup), number) for number, id_ in enumerate(ids)]
    store.purchases.put(
        PurchaseRow(str(number), now, now, True, packed(now, [1], [number % len(numbered)], is_joined=False))
        for number in range(SAMPLED_PURCHASES)
    )
    store.state.recording_since = now

    def read() -> None:
        phone.purchase_log().resolve_pending()
        phone.purchases()

    samples = []
    for _ in range(3):
        store.bought_categories.put(numbered)
        samples.append(_timed(phone, read))
    return sorted(samples)[1] * limits.MAX_STORED_LINES / SAMPLED_PURCHASES


def _rehearse_goals(phone: Phone) -> float:
    """Return the seconds to judge the most goals that a report can hold against the most purchases."""
    taxonomy = phone.required_schema().taxonomy
    count = limits.MAX_STORED_LINES
    lines = ResolvedLines(taxonomy, np.zeros(count, LINE), np.arange(count) % len(taxonomy))
    samples = [_timed(phone, lambda: lines.spent_minor(taxonomy.ids[:1], 0, 1)) for _ in range(3)]
    return sorted(samples)[1] * MOST_OUTCOMES * limits.MAX_GOALS


def _timed(phone: Phone, work: Callable[[], object]) -> float:
    """Return the seconds that some work takes by a phone's clock."""
    started = phone.clock.now()
    work()
    return max(phone.clock.now() - started, 0)


class _Memory(ExclusiveStorage):
    """Storage that is lost when its connection closes. It starts with empty tables, which is quicker than migrating."""

    def __init__(self, layout: str) -> None:
        super().__init__()
        self._layout = layout

    def connect(self, path: Path) -> sqlite3.Connection:
        connection = sqlite3.connect(":memory:")
        connection.executescript(self._layout)
        return connection


class _BorrowedDownloads(DownloadStore):
    """The public files of another store, which are found here without being copied."""

    def __init__(self, downloads: list[Download | None]) -> None:
        self._downloads = {download.digest: download for download in downloads if download}

    def find(self, digest: bytes) -> Download | None:
        return self._downloads.get(digest)


@contextmanager
def _invented_phone(real: Phone) -> Iterator[Phone]:
    """Yield a phone in memory, inside a transaction, with a real phone's public files and no personal data."""
    store = Store("invented", _Memory(real.store.database.layout()))
    phone = replace(real, store=store, ledger=Ledger(store.database, real.config.policy))
    with closing(store.database), store.transaction():
        with real.store.reading():
            state = real.store.state
            store.state.schema = state.schema
            store.state.catalog = state.catalog
            store.downloads = _BorrowedDownloads(
                [real.store.downloads.find(state.schema), real.store.downloads.find(state.catalog)]
            )
            store.state.resolving = state.resolving
            store.state.widest_goals = state.widest_goals
        store.state.adult = True
        store.consents.give(list(Purpose), "invented", 0)
        yield phone


def _invented_person(schema: Schema, categories: Ints) -> Person:
    """Return a person who likes or dislikes each of some categories, with every attribute and the most purchases.

    A task may do little for a person with no like. So, whatever the schema, no dislike lies above a like.
    """
    taxonomy = schema.taxonomy
    usable = categories[~taxonomy.sensitive[categories]]
    is_liked = np.isin(usable, taxonomy.above(usable[::2]))
    valued = schema.person(
        attributes={attribute.name: attribute.values[-1] for attribute in schema.attributes}
    )
    bought = np.resize(usable, limits.MAX_STORED_LINES if len(usable) else 0)
    days_ago = np.random.default_rng(0).integers(limits.MAX_PURCHASE_DAYS, size=len(bought))
    purchases = Purchases(bought, days_ago, days_ago + 1, limits.MAX_PURCHASE_DAYS)
    return replace(
        valued, likes=np.sort(usable[is_liked]), dislikes=np.sort(usable[~is_liked]), purchases=purchases
    )


def _dearest_to_read(taxonomy: Taxonomy) -> Ints:
    """Return the categories whose interests take longest to read: those with the most bytes in their id and path."""
    levels = np.array([_LEVEL_BYTES + len(name.encode()) for name in taxonomy.names] + [0])
    sizes = levels[taxonomy.stated.lineage].sum(axis=1) + [len(id_.encode()) for id_ in taxonomy.ids]
    return np.argsort(-sizes)[:SAMPLED_INTERESTS]


def _store_interests(phone: Phone, categories: Ints, *, with_names: bool) -> None:
    """Store a sample of likes and dislikes. `with_names` stores each a second time, to be looked up.

    No schema may make them cheap. Each was once sensitive, so its path is hashed, and no id can be ambiguous.
    """
    taxonomy = phone.required_schema().taxonomy
    rows = []
    # Each row has a source of its own, so that a small schema does not make a small person.
    for number, category in enumerate(islice(cycle(categories.tolist()), SAMPLED_INTERESTS)):
        liked = number % 2 == 0
        row = InterestRow(taxonomy.ids[category], True, str(number), liked, 0, None, sensitive_path=b"")
        rows.append(row)
        if with_names:
            rows.append(row._replace(resolved=False, source=f"named {number}"))
    phone.store.interests.put(rows)
    phone.store.state.resolving = with_names


def _invent_subjects(phone: Phone) -> None:
    """Store as many subjects as one round vets, each with short ids and the longest names of events."""
    now = phone.clock.now()
    stored_bytes = MOST_BYTES_IN_A_ROUND // MOST_SUBJECTS_IN_A_ROUND
    longest = limits.MAX_EVENT_CHARACTERS
    events = frozenset((f"x{number}" + "_x" * longest)[:longest] for number in range(limits.MAX_GOALS))
    count = (stored_bytes - (limits.MAX_GOALS + 1) * (longest + _LEAST_ID_BYTES)) // (2 + _LEAST_ID_BYTES)
    subject = Subject(frozenset(f"{number:02x}" for number in range(count)), events=events)
    for campaign_id in range(MOST_SUBJECTS_IN_A_ROUND):
        phone.store.events.add(
            campaign_id, EventKind.FIRST_VIEW, at=now - 2, day=phone.clock.today(), pending=True
        )
        phone.store.subjects.add(campaign_id, subject)


def _invent_abandoned_reports(store: Store, abandoned: frozenset[bytes]) -> None:
    """Share out the waiting events among the abandoned rounds, so that all have to be taken back."""
    ids = [event.id for event in store.events.pending()]
    for place, terms_digest in enumerate(abandoned):
        store.events.mark_sent(ids[place :: len(abandoned)], terms_digest)


def _invent_history(phone: Phone, task: ResultsTask) -> None:
    """Store offer events and, if any catalog has had an experiment, the most outcomes that one report can hold."""
    store = phone.store
    now = phone.clock.now()
    today = phone.clock.today()
    events = zip(cycle(task.campaign_ids), cycle(EventKind))
    for campaign_id, kind in islice(events, INVENTED_EVENTS):
        store.events.add(campaign_id, kind, at=now - 2, day=today, pending=True)
    widest_goals = store.state.widest_goals
    if not widest_goals:
        return
    count = min(widest_goals // limits.MAX_GOALS // _LEAST_ID_BYTES + 1, limits.MAX_GROUP_CATEGORIES)
    width = widest_goals // limits.MAX_GOALS // count
    goal = Goal("invented", tuple(f"{number:0{width}}" for number in range(count)))
    for campaign_id in range(MOST_OUTCOMES):
        entry = ExperimentEntry(campaign_id, 1, now - 3, now - 1, (goal,) * limits.MAX_GOALS, 0)
        store.entries.add(entry, pending=True)
