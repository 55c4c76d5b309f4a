import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from horoball import limits
from horoball.errors import InvalidError
from horoball.schema.people import People
from horoball.tasks.histories import MOST_MEASURED, HistoriesTask
from horoball_sdk.testing import schema_of
from tests.core import second_histories

VECTORS = json.loads((Path(__file__).parents[3] / "docs/vectors.json").read_text())
IDS = VECTORS["schema"]["ids"]
SCHEMA = schema_of(IDS)
CASES = VECTORS["histories"]["cases"]
INPUTS = {
    "measured": np.array(VECTORS["histories"]["inputs"]["measured"], np.int32),
    "usual_likes": np.array(VECTORS["histories"]["inputs"]["usual_likes"], np.float32),
}


def person_of(case, schema=SCHEMA):
    rows = np.array(case["purchases"], np.int64).reshape(-1, 3)
    purchases = schema.purchases(
        [IDS[row] for row in rows[:, 0]], rows[:, 1], rows[:, 2], recorded_days=case["recorded_days"]
    )
    likes, dislikes = ([IDS[row] for row in case[kind]] for kind in ("likes", "dislikes"))
    return schema.person(likes, dislikes, purchases=purchases)


def random_case(random):
    count = random.choice([0, 1, 5, 60, 600])
    amounts = random.choice([0, 1, 350, 9_000, limits.MAX_MONEY_MINOR], count)
    days_ago = random.integers(random.choice([1, 30, 400]), size=count)
    return {
        "likes": np.flatnonzero(random.random(len(IDS)) < 0.5).tolist(),
        "dislikes": np.flatnonzero(random.random(len(IDS)) < 0.1).tolist(),
        "purchases": np.transpose([random.integers(len(IDS), size=count), days_ago, amounts]).tolist(),
        "recorded_days": int(random.choice([400, 1_000])),
    }


@pytest.mark.parametrize("case", CASES)
def test_the_published_vectors(case):
    second = second_histories.vector(VECTORS["histories"]["inputs"], VECTORS["schema"]["parents"], case)
    for found in HistoriesTask(SCHEMA, INPUTS).vector(person_of(case)), second:
        np.testing.assert_allclose(found, case["vector"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("usual_likes", [1, 7, 3e38])
def test_any_person_follows_the_specification_and_stays_within_the_clip_norm(usual_likes):
    random = np.random.default_rng(0)
    inputs = {"measured": list(range(len(IDS))), "usual_likes": usual_likes}
    task = HistoriesTask(SCHEMA, {name: np.array(inputs[name], INPUTS[name].dtype) for name in inputs})
    for case in (random_case(random) for _ in range(40)):
        vector = task.vector(person_of(case))
        second = second_histories.vector(inputs, VECTORS["schema"]["parents"], case)
        np.testing.assert_allclose(vector, second, atol=1e-6)
        assert np.linalg.norm(vector) < 1


def test_the_tally_of_many_people_is_the_sum_of_their_phones_vectors():
    random = np.random.default_rng(1)
    task = HistoriesTask(SCHEMA, INPUTS)
    people = [person_of(random_case(random)) for _ in range(30)]
    senders = [person for person in people if task.vector(person).any()]
    tally, _ = task.tally(People.of(SCHEMA.taxonomy, senders))
    np.testing.assert_allclose(tally.to_vector(), sum(map(task.vector, people)), atol=1e-9)


def test_someone_who_may_not_be_shown_offers_sends_zeros():
    person = replace(person_of(CASES[0]), reachable=False)
    assert not HistoriesTask(SCHEMA, INPUTS).vector(person).any()


@pytest.mark.parametrize("case", [CASES[0], CASES[3]])
def test_a_sensitive_purchase_changes_no_value_even_if_the_round_measures_it(case):
    tea = IDS.index("Food > Tea")
    flagged = replace(SCHEMA, taxonomy=replace(SCHEMA.taxonomy, flagged=np.arange(len(IDS)) == tea))
    with_tea = case | {"likes": [*case["likes"], tea], "purchases": [*case["purchases"], [tea, 5, 9_000]]}
    inputs = INPUTS | {"measured": np.arange(len(IDS), dtype=np.int32)}
    # The round's schema does not flag it, as when only the phone does.
    task = HistoriesTask(SCHEMA, inputs)
    assert (task.vector(person_of(with_tea, flagged)) == task.vector(person_of(case))).all()
    assert (task.vector(person_of(with_tea)) != task.vector(person_of(case))).any()


@pytest.mark.parametrize(
    "changed",
    [
        {"measured": np.array([0, 0], np.int32)},
        {"measured": np.array([-1], np.int32)},
        {"measured": np.array([len(IDS)], np.int32)},
        {"measured": np.array([0], np.int64)},
        {"usual_likes": np.array(0.5, np.float32)},
        {"usual_likes": np.array(np.nan, np.float32)},
    ],
)
def test_bad_inputs_are_refused(changed):
    with pytest.raises(InvalidError, match=next(iter(changed))):
        HistoriesTask(SCHEMA, INPUTS | changed)


def test_a_round_may_measure_only_so_many_categories():
    schema = schema_of([f"Shelf {number}" for number in range(MOST_MEASURED + 1)])
    with pytest.raises(InvalidError, match="at most 2,048"):
        HistoriesTask(schema, INPUTS | {"measured": np.arange(MOST_MEASURED + 1, dtype=np.int32)})
