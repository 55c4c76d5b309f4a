"""Small training rounds and downloads, through both servers."""

import numpy as np
import pytest

from horoball.v1.device_pb2 import DownloadRequest
from horoball.wire.public import decode_arrays, digest_of
from horoball_server.learning import plan
from horoball_server.learning.item_model import training
from horoball_server.learning.item_model.training import TrainingStep


@pytest.fixture
def training_world(make_world, monkeypatch):
    """Makes worlds whose every learning round would train only some rows."""
    monkeypatch.setattr(training, "FEWEST_ROWS", 1)
    monkeypatch.setattr(training, "LEAST_WORTH", 0.9)
    monkeypatch.setattr(plan, "training_plan", lambda rounds: [TrainingStep(1 / rounds)] * rounds)
    return lambda **options: make_world(training_only_rounds=4, dimensions=2, **options)


def open_round_names_rows(world, onlooker):
    world.settle()
    [terms] = onlooker.check_in().rounds
    return "emphasis" in decode_arrays(world.transport.download(onlooker.call, terms.inputs_digest))


def test_a_round_of_some_rows_that_too_few_join_is_tried_again_with_every_row(training_world):
    world = training_world(start_cohort=2, target_cohort=2)
    phones = [world.phone("Espresso", "Jazz"), world.phone("Tea", "Chess")]
    onlooker, _ = world.raw_phones(2, load=False)
    assert open_round_names_rows(world, onlooker)
    world.clock.advance(days=4)
    assert not open_round_names_rows(world, onlooker)
    for _ in range(2):
        assert [phone.sync().reported for phone in phones] == [["training"]] * 2
        assert open_round_names_rows(world, onlooker)


@pytest.mark.parametrize(("upgraded", "names_rows"), [(1, False), (2, False), (3, True)])
def test_rounds_train_every_row_for_a_period_after_most_phones_stayed_out_of_one(
    training_world, upgraded, names_rows
):
    world = training_world(start_cohort=5)
    phones = world.raw_phones(5, load=False)

    def join(joiners):
        """Have some phones join the open round, and return True if it names its rows."""
        is_small = open_round_names_rows(world, phones[0])
        [terms] = phones[0].check_in().rounds
        for phone in joiners:
            phone.report(np.zeros(terms.length))
        return is_small

    assert join(phones)
    assert join(phones[:upgraded])
    world.clock.advance(days=4)
    assert [join(phones), join(phones)] == [names_rows] * 2
    world.settle()
    world.clock.advance(days=91)
    for phone in phones:
        phone.check_in()
    join(phones)  # This may be the second try at a round that was open during the jump.
    assert join(phones)


def test_a_download_is_deflated_only_for_a_phone_that_asks(world):
    [phone] = world.raw_phones(1)
    digest = phone.check_in().model_digest
    plain, short = (
        world.transport.invoke("Download", DownloadRequest(digest=digest, accepts_deflated=asks), phone.call)
        for asks in (False, True)
    )
    assert digest_of(plain.content) == digest
    assert short.ByteSize() < plain.ByteSize()
    assert world.transport.download(phone.call, digest) == plain.content
