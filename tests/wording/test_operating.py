"""The words in which an operator reads of rounds and of the model's versions."""

import pytest

from horoball.tasks.registry import TASKS
from horoball.v1 import operator_pb2 as pb
from horoball_wording import operating


def test_every_task_has_a_purpose_and_an_unknown_one_keeps_its_name():
    assert operating.ROUND_PURPOSES.keys() == TASKS.keys()
    assert operating.round_purpose(pb.Round(task="later")) == "later"


@pytest.mark.parametrize(
    ("note", "origin"),
    [
        ("critic round 12", "Measuring audience sizes, in round 12"),
        ("new schema", "Categories, attributes or sensitive flags changed"),
        ("rollback to version 3", "Rollback to version 3"),
    ],
)
def test_a_versions_stored_note_is_put_in_plain_words(note, origin):
    assert operating.model_origin(pb.Model(note=note)) == origin
