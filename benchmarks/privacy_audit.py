"""Search for public inputs that make a phone reveal more than its ledger was charged for.

python benchmarks/privacy_audit.py

For each task a dishonest coordinator tries some extreme inputs and then random ones, under several bounds. Real SDK
phones report, and their integers are read back. A charge of rho pays for a distance of noise_scale x sqrt(2 rho) from
the vector of an adult with no data, and the exit status is 1 if any report lies further off. Two people who both have
data can be up to twice that apart. A search can find a fault, but cannot show that there is none.
"""

import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, combinations, cycle, product
from pathlib import Path

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Ints
from horoball.clock import DAY_SECONDS
from horoball.model import geometry
from horoball.model.item_matrix import LEAST_POPULARITY, MOST_POPULARITY, WEIGHTS, rows_of
from horoball.model.item_model import BUYER_WEIGHTS, DEFAULT_OBJECTIVE, OBJECTIVES
from horoball.offers.goals import Goal
from horoball.private_sum.terms import BOUND, Terms, noise_scale_for
from horoball.tasks.census import COUNTS_BUYERS
from horoball.tasks.critic import INDICES
from horoball.tasks.facts import Facts
from horoball.tasks.joint import PARTS, joint_inputs
from horoball.tasks.outcomes import outcome_inputs
from horoball.tasks.results import results_inputs
from horoball.tasks.segments import MOST_MARKS
from horoball.tasks.training import SOME_ROWS
from horoball_sdk import Purpose
from horoball_sdk.store.ledger import Ledger
from horoball_sdk.testing import Audience, FakeCoordinator, FrequencyCap, schema_of
from horoball_simulator.phones.fleet import SimulatedStore

RANDOM_TRIES = 24
BOUNDS = (BOUND, limits.MAX_BOUND, 64)
TOLERANCE = 1e-9
"""The rounding error that the audit allows in a ratio, since the privacy ledger holds floats."""
LEAVES = ("Food > Coffee", "Food > Tea", "Food > Bread", "Sport > Cycling", "Sport > Chess", "Music > Jazz")
SCHEMA = schema_of(LEAVES, {"age": ["young", "old"]})
ROWS = len(rows_of(SCHEMA))
FACTS = Facts(SCHEMA)
PEOPLE = (
    ((), (), None),
    (("Coffee",), (), None),
    (("Tea", "Jazz"), ("Coffee",), "old"),
    (LEAVES, (), "young"),
    ((), LEAVES, None),
    ((), (), "old"),
)
"""The likes, dislikes and age of each audited person. The first person has no data."""
PURCHASES = (
    (),
    (("Coffee", 40),),
    (("Tea", 0), ("Jazz", 28)),
    tuple(product(LEAVES, range(0, 170, 7))),
    (("Bread", 60), *product(LEAVES, [1])),
    (),
)
"""What each of those people has bought, and how many days ago, in the searches that need purchases."""
CAMPAIGNS = 3
RANDOM = np.random.default_rng(0)


class AuditedPhone:
    """An enrolled SDK phone whose reports and privacy ledger the audit reads back."""

    def __init__(self, fake: FakeCoordinator, path: Path) -> None:
        self._fake = fake
        self._store = SimulatedStore(path)
        self.profile = fake.profile(self._store)
        self.profile.consent(*Purpose, notice_version="1")
        self.profile.declare_adult()
        self.profile.enrol(fake.code())
        self.profile.sync()

    def report(self, terms: Terms) -> tuple[Ints, float]:
        """Make a phone join the open round.

        Return the integers that it sent, and the norm that its ledger was charged for.
        """
        result = self.profile.sync()
        if result.reported != [terms.task]:
            raise RuntimeError(f"The phone did not report: {result}")
        with self._store.transaction():
            rho = Ledger(self._store.database, self._fake.config.policy).entries()[-1]["rho"]
        return self._fake.vectors.popitem()[1], terms.noise_scale * math.sqrt(2 * rho)


def drawn(low: float, high: float, *shape: int) -> np.ndarray:
    """Draw an array of random values in a range, with two in three of them at an end of the range."""
    return RANDOM.uniform(2 * low - high, 2 * high - low, shape).clip(low, high).astype(np.float32)


def censuses(fake: FakeCoordinator, phones: list[AuditedPhone]) -> Iterator[Arrays]:
    """Yield the census's inputs, which are empty, once for each bound."""
    return iter([{}] * len(BOUNDS))


def record_purchases(fake: FakeCoordinator, phones: list[AuditedPhone]) -> None:
    """Give each audited phone its person's purchases."""
    for phone, purchases in zip(phones, PURCHASES, strict=True):
        for number, (category, days_ago) in enumerate(purchases):
            at = fake.clock.now() - days_ago * DAY_SECONDS
            phone.profile.record_purchase(category, amount_minor=100, id=str(number), at=at)


def buyer_counts(fake: FakeCoordinator, phones: list[AuditedPhone]) -> Iterator[Arrays]:
    """Yield the inputs of a census that counts buyers, once for each bound."""
    record_purchases(fake, phones)
    return iter([{COUNTS_BUYERS: np.array(True)}] * len(BOUNDS))


def buyer_models(fake: FakeCoordinator, phones: list[AuditedPhone]) -> Iterator[Arrays]:
    """Yield item models as inputs for the buyers' task, with weights that run from extreme to slight."""
    record_purchases(fake, phones)
    for model, scale in zip(models(DEFAULT_OBJECTIVE, fake, phones), cycle((1, 0.1, 0.01, 0))):
        yield {**model, "buyer_weights": drawn(-limits.MAX_WEIGHT, limits.MAX_WEIGHT, BUYER_WEIGHTS) * scale}


def models(objective: str, fake: FakeCoordinator, phones: list[AuditedPhone]) -> Iterator[Arrays]:
    """Yield item models as inputs for the training task: extreme ones, and then random ones."""

    def model(points: np.ndarray, weights: np.ndarray, popularity: np.ndarray) -> Arrays:
        arrays = {"points": geometry.capped(points), "weights": weights, "popularity": popularity}
        name = np.frombuffer(objective.encode(), np.uint8)
        return {key: array.astype(np.float32) for key, array in arrays.items()} | {"objective": name}

    most = limits.MAX_WEIGHT
    opposed = np.outer((-1.0) ** np.arange(ROWS), [1, 0])
    for radius, weight, share in product((0, 1), (-most, most), (LEAST_POPULARITY, MOST_POPULARITY)):
        yield model(radius * opposed, np.full((ROWS, WEIGHTS), weight), np.full(ROWS, share))
    for _ in range(RANDOM_TRIES):
        points = drawn(-1, 1, ROWS, 2) * RANDOM.random()
        weights = drawn(-most, most, ROWS, WEIGHTS)
        yield model(points, weights * RANDOM.random() ** 3, drawn(LEAST_POPULARITY, MOST_POPULARITY, ROWS))


def some_rows(objective: str, fake: FakeCoordinator, phones: list[AuditedPhone]) -> Iterator[Arrays]:
    """Yield item models that name some rows: by turns a single one, which is scaled most, and a random set."""
    name = np.frombuffer(objective.encode() + SOME_ROWS, np.uint8)
    for model, chance in zip(models(objective, fake, phones), cycle((0, 0.5))):
        emphasis = drawn(1, 255, ROWS) * (RANDOM.random(ROWS) < chance)
        emphasis[RANDOM.integers(ROWS)] = RANDOM.choice([1, 255])
        yield {**model, "objective": name, "emphasis": emphasis.astype(np.uint8)}


def features(fake: FakeCoordinator, phones: list[AuditedPhone]) -> Iterator[Arrays]:
    """Yield inputs for the critic's task: extreme ones, and then random ones.

    The extreme ones give +1 to whoever has a fact, and -1 to whoever lacks it.
    """
    coffee = SCHEMA.taxonomy.resolve("Coffee")
    opposed = (
        {
            "weights": np.zeros(len(FACTS)),
            "crossed": [fact, FACTS.reachable],
            "centres": [0.5, 0],
            "scales": [100, 0],
            "probes": [[0], [1]],
            "norms": [1, 1, 1, 1],
            "paired": [fact, FACTS.reachable],
            "pair_centres": [[0.5, 0]] * FACTS.band_count,
            "pair_scales": [10, 10],
            "pairs": [[0, 1]],
            "combined": [],
        }
        for fact in (coffee, FACTS.dislikes.start + coffee, FACTS.bands.start, FACTS.attributes[0].start)
    )
    random = (
        {
            "weights": drawn(-1, 1, len(FACTS)) * 10 ** RANDOM.uniform(-3, 3),
            "crossed": RANDOM.choice(len(FACTS), 3, replace=False),
            "centres": RANDOM.choice([-1, 0, 0.5, 0.5, 1], 3),
            "scales": drawn(-10, 10, 3),
            "probes": drawn(-10, 10, 3, 2),
            "norms": 10 ** RANDOM.uniform(-2, 2, 4),
            "paired": RANDOM.choice(len(FACTS), 3, replace=False),
            "pair_centres": RANDOM.choice([-1, 0, 0.5, 0.5, 1], (FACTS.band_count, 3)),
            "pair_scales": drawn(-10, 10, 3),
            "pairs": RANDOM.choice(3, (4, 2)),
            "combined": [0],
        }
        for _ in range(RANDOM_TRIES)
    )
    for inputs in chain(opposed, random):
        yield {
            key: np.array(value, np.int32 if key in INDICES else np.float32) for key, value in inputs.items()
        }


def segmentations(fake: FakeCoordinator, phones: list[AuditedPhone]) -> Iterator[Arrays]:
    """Yield random inputs for the segments task, with tables from slight to vast and any number of marks."""
    categories = len(SCHEMA.taxonomy)
    for _ in range(RANDOM_TRIES):
        count = RANDOM.integers(1, 5)
        marks = RANDOM.integers((count, categories), size=(RANDOM.choice([0, 1, 8, MOST_MARKS]), 2))
        size = np.float32(10 ** RANDOM.uniform(-3, 30))
        yield {
            "points": drawn(-1, 1, categories, 2) * size,
            "activities": np.float32([1, 4]),
            "usual_points": drawn(-1, 1, 2, 2),
            "centres": drawn(-0.7, 0.7, count, 2),
            "marks": marks.astype(np.int32),
            "usual_liked": drawn(-1, 1, len(marks), 2) * size,
            "usual_leanings": drawn(-1, 1, len(marks), 2),
            "scale": np.array(10 ** RANDOM.uniform(-30, 1), np.float32),
        }


def measured_categories(fake: FakeCoordinator, phones: list[AuditedPhone]) -> Iterator[Arrays]:
    """Yield inputs for the histories task, which measure all categories or some, from the greatest weight down."""
    record_purchases(fake, phones)
    categories = len(SCHEMA.taxonomy)
    for usual_likes, count in product((1, 1.5, 6, 1e30), (categories, categories, 3, 1, 1, 0)):
        measured = RANDOM.permutation(categories)[:count]
        yield {"measured": measured.astype(np.int32), "usual_likes": np.array(usual_likes, np.float32)}


def joint_rounds(fake: FakeCoordinator, phones: list[AuditedPhone]) -> Iterator[Arrays]:
    """Yield inputs for the joint task, from the searches of its parts and with shares from slight to vast."""
    searches = buyer_models(fake, phones), measured_categories(fake, phones), segmentations(fake, phones)
    for own_inputs in zip(*searches, strict=False):
        shares = 10 ** RANDOM.choice([-30.0, 0, 0, 30], len(PARTS))
        yield joint_inputs(dict(zip(PARTS, zip(shares, own_inputs, strict=True), strict=True)))


def weightings(fake: FakeCoordinator, phones: list[AuditedPhone]) -> Iterator[Arrays]:
    """Yield inputs for the results task, with extreme and then random weights.

    Before each round there are new campaigns and an experiment. People answer what they are shown, and buy.
    """
    for weight in (1, 0.5, 1e-3, 1e-9, *[None] * RANDOM_TRIES):
        fake.listings[:] = [replace(listing, ends_at=listing.starts_at + 1) for listing in fake.listings]
        ids = [
            fake.add_campaign("Offer", Audience(all_of=((str(leaf),),)), frequency_cap=FrequencyCap(9))
            for leaf in RANDOM.choice(LEAVES, CAMPAIGNS)
        ]
        goal = Goal("purchase", (str(LEAVES[0]),), revenue_cap_minor=100)
        tested = fake.add_experiment(["Offer"], Audience(), goal, holdout_percent=50, reserve=0.01)
        experiment = replace(fake.listings[-1].experiment, window_seconds=1)
        fake.listings[-1] = replace(fake.listings[-1], experiment=experiment)
        for profile in (phone.profile for phone in phones[1:]):
            profile.sync()
            for offer in profile.offers():
                for _ in range(RANDOM.integers(9)):
                    profile.mark_shown(offer)
                answer = profile.accept if RANDOM.random() < 0.5 else profile.dismiss
                answer(offer)
            profile.record_purchase(*goal.categories, amount_minor=int(RANDOM.integers(200)), id=str(tested))
        fake.clock.advance(seconds=1)
        inputs = {**results_inputs(ids, [1] * CAMPAIGNS, events=1), **outcome_inputs({tested: experiment})}
        for name in "weights", "outcome_weights":
            shape = inputs[name].shape
            inputs[name] = np.full(shape, weight or drawn(1e-3, 1, *shape), np.float64)
        yield inputs


Search = Callable[[FakeCoordinator, list[AuditedPhone]], Iterator[Arrays]]
SEARCHES: dict[str, Search] = {
    "census": censuses,
    "census, with buyers": buyer_counts,
    "buyers": buyer_models,
    **{f"training, {objective}": partial(models, objective) for objective in OBJECTIVES},
    **{f"training, {objective}, some rows": partial(some_rows, objective) for objective in OBJECTIVES},
    "critic": features,
    "segments": segmentations,
    "histories": measured_categories,
    "joint": joint_rounds,
    "results": weightings,
}


def ratio(vector: Ints, other: Ints, charged: float) -> float:
    """Return the distance between two reports, over the norm that was charged for."""
    distance = float(np.linalg.norm(vector - other))
    if charged:
        return distance / charged
    return math.inf if distance else 0.0


def audit(task: str, search: Search) -> tuple[int, float, float]:
    """Run one task's search, and return the number of rounds and the two greatest ratios of distance to charge.

    The first ratio is from the adult with no data, and the second is between any two people.
    """
    fake = FakeCoordinator(SCHEMA)
    from_empty = []
    between = []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        phones = [AuditedPhone(fake, Path(folder, f"{number}.db")) for number in range(len(PEOPLE))]
        for phone, (likes, dislikes, age) in zip(phones, PEOPLE, strict=True):
            stack.enter_context(phone.profile)
            phone.profile.like(*likes)
            phone.profile.dislike(*dislikes)
            phone.profile.set_attribute("age", age)
        for inputs, bound in zip(search(fake, phones), cycle(BOUNDS)):
            usual = fake.open_round(task, inputs, fraction=0.01)
            terms = replace(
                usual, bound=bound, noise_scale=noise_scale_for(usual.charge(BOUND**2), bound=bound)
            )
            fake.rounds[:] = [terms]
            (empty, _), *others = [phone.report(terms) for phone in phones]
            fake.rounds.clear()
            from_empty.append(max(ratio(vector, empty, charged) for vector, charged in others))
            between.append(max(ratio(a, b, max(x, y)) for (a, x), (b, y) in combinations(others, 2)))
    return len(from_empty), max(from_empty), max(between)


def main() -> int:
    print("| Task | Rounds | From an adult with no data | Between two people |\n|---|---|---|---|")
    worst = 0.0
    for name, search in SEARCHES.items():
        rounds, from_empty, between = audit(name.partition(",")[0], search)
        print(f"| {name} | {rounds} | {from_empty:.4f} | {between:.4f} |", flush=True)
        worst = max(worst, from_empty)
    print("\nEach figure is the greatest distance found, over the norm that the ledger was charged for.")
    return 1 if worst > 1 + TOLERANCE else 0


if __name__ == "__main__":
    sys.exit(main())
