"""What a simulated phone keeps from one visit to the next."""

import pytest

from horoball.app_config import AppConfig
from horoball.wire.endpoint import Endpoint
from horoball_sdk import Purpose
from horoball_simulator.phones.fleet import opened_phone

CONFIG = AppConfig(deployment="test", coordinator=Endpoint("127.0.0.1:1"), helper_key=bytes(32))


def test_a_phone_keeps_what_it_committed_and_nothing_of_another_phone(tmp_path):
    def visit(number):
        return opened_phone(tmp_path, number, CONFIG, network=None, downloads={})

    def fail_in_a_batch():
        with visit(0) as profile:
            profile.consent(Purpose.OFFERS, notice_version="1")
            with profile.batch():
                profile.consent(Purpose.MEASUREMENT, notice_version="1")
                raise KeyError

    with pytest.raises(KeyError):
        fail_in_a_batch()
    with visit(0) as profile:
        assert list(profile.consents()) == [Purpose.OFFERS]
    with visit(1) as profile:
        assert profile.consents() == {}
