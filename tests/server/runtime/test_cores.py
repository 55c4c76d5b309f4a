"""Spreading work over cores: at once, in order, and reading only just ahead."""

import threading

import pytest

from horoball_server.runtime import cores


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(cores, "cores", lambda: 3)


def test_each_core_works_at_once_and_the_results_keep_their_order():
    together = threading.Barrier(3, timeout=60)

    def negated(number):
        together.wait()
        return -number

    assert list(cores.map_on_cores(negated, range(30))) == [-number for number in range(30)]


def test_a_stream_is_read_only_just_ahead_of_its_results():
    stream = iter(range(1_000))
    for result in cores.map_on_cores(abs, stream):
        if result == 10:
            break
    assert next(stream) < 20


def test_a_failure_is_raised_in_place_of_its_result():
    with pytest.raises(ZeroDivisionError):
        list(cores.map_on_cores(lambda number: 1 / number, range(-5, 5)))
