"""Small training rounds and downloads, through both servers."""

from horoball.v1.device_pb2 import DownloadRequest
from horoball.wire.public import decode_arrays, digest_of
from horoball_server.learning import plan
from horoball_server.learning.item_model import training
from horoball_server.learning.item_model.training import TrainingStep


def test_a_round_of_some_rows_that_too_few_join_is_tried_again_with_every_row(make_world, monkeypatch):
    monkeypatch.setattr(training, "FEWEST_ROWS", 1)
    monkeypatch.setattr(training, "LEAST_WORTH", 0.9)
    monkeypatch.setattr(plan, "training_plan", lambda rounds: [TrainingStep(1 / rounds)] * rounds)
    world = make_world(start_cohort=2, target_cohort=2, training_only_rounds=3, dimensions=2)
    phones = [world.phone("Espresso", "Jazz"), world.phone("Tea", "Chess")]
    [onlooker] = world.raw_phones(1, load=False)

    def open_round_names_rows():
        world.settle()
        [terms] = onlooker.check_in().rounds
        return "emphasis" in decode_arrays(world.transport.download(onlooker.call, terms.inputs_digest))

    for phone in phones:
        phone.sync()
    assert open_round_names_rows()
    assert [phone.sync().reported for phone in phones] == [["training"]] * 2
    assert open_round_names_rows()
    world.clock.advance(days=4)
    assert not open_round_names_rows()
    assert [phone.sync().reported for phone in phones] == [["training"]] * 2
    assert open_round_names_rows()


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
