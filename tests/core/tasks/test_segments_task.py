import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from horoball.errors import InvalidError
from horoball.tasks.segments import MOST_ACTIVITIES, MOST_MARKS, MOST_SEGMENTS, SegmentsTask
from horoball_sdk.testing import schema_of
from tests.core import second_segments

VECTORS = json.loads((Path(__file__).parents[3] / "docs/vectors.json").read_text())
IDS = VECTORS["schema"]["ids"]
SCHEMA = schema_of(IDS, VECTORS["schema"]["attributes"])
INPUTS = {
    name: np.array(values, np.int32 if name == "marks" else np.float32)
    for name, values in VECTORS["segments"]["inputs"].items()
}
BUSY = SCHEMA.person(IDS[2:5] + IDS[6:])


@pytest.mark.parametrize("case", VECTORS["segments"]["cases"])
def test_the_published_vectors(case):
    person = SCHEMA.person(*([IDS[row] for row in case[kind]] for kind in ("likes", "dislikes")))
    given = VECTORS["segments"]["inputs"], VECTORS["schema"]["parents"], case["likes"], case["dislikes"]
    for found in SegmentsTask(SCHEMA, INPUTS).vector(person), second_segments.vector(*given):
        np.testing.assert_allclose(found, case["vector"], rtol=1e-4, atol=1e-6)


def test_someone_who_may_not_be_shown_offers_sends_zeros():
    task = SegmentsTask(SCHEMA, INPUTS)
    assert task.vector(BUSY).any()
    assert not task.vector(replace(BUSY, reachable=False)).any()


@pytest.mark.parametrize("size", [0, 1e-38, 1, 3e38])
@pytest.mark.parametrize("scale", [1e-38, 1, 3e38])
def test_no_inputs_take_a_vector_past_the_clip_norm(size, scale):
    tables = ("points", "usual_points", "usual_liked", "usual_leanings")
    extreme = {name: np.float32(np.sign(INPUTS[name]) * size) for name in tables}
    task = SegmentsTask(SCHEMA, INPUTS | extreme | {"scale": np.array(scale, np.float32)})
    assert 0.69 < np.linalg.norm(task.vector(BUSY)) < 1


@pytest.mark.parametrize(
    "changed",
    [
        {"points": np.zeros((len(IDS) - 1, 3), np.float32)},
        {"points": np.zeros((len(IDS), 257), np.float32), "usual_points": np.zeros((3, 257), np.float32)},
        {"activities": np.float32([1, 1, 2])},
        {
            "activities": np.arange(MOST_ACTIVITIES + 1, dtype=np.float32),
            "usual_points": np.zeros((MOST_ACTIVITIES + 1, 3), np.float32),
        },
        {"centres": np.zeros((0, 3), np.float32)},
        {"centres": np.zeros((MOST_SEGMENTS + 1, 3), np.float32)},
        {"centres": np.eye(3, dtype=np.float32)},
        {"marks": np.zeros((MOST_MARKS + 1, 2), np.int32)},
        {"marks": np.int32([[3, 0]])},
        {"marks": np.int32([[0, -1]])},
        {"marks": np.int32([[0, len(IDS)]])},
        {"usual_liked": np.full((5, 3), np.nan, np.float32)},
        {"scale": np.array(0, np.float32)},
    ],
)
def test_inputs_beyond_the_bounds_are_refused(changed):
    with pytest.raises(InvalidError) as refusal:
        SegmentsTask(SCHEMA, INPUTS | changed)
    assert refusal.value.field == next(iter(changed))


def test_a_mark_in_a_sensitive_branch_is_refused():
    flagged = replace(SCHEMA.taxonomy, flagged=np.isin(IDS, ["Food > Coffee"]))
    with pytest.raises(InvalidError, match="no sensitive category"):
        SegmentsTask(replace(SCHEMA, taxonomy=flagged), INPUTS)
