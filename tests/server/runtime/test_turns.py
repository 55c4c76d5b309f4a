"""Callers are kept apart. Handlers here stop until a test lets them go, so nothing depends on how long work takes."""

import asyncio
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import pytest

from horoball import limits
from horoball.credentials import Role, new_credential
from horoball.errors import HoroballError
from horoball.v1 import marketer_pb2, match_pb2, operator_pb2
from horoball.wire.channel import bearer
from horoball_server.coordinator.main import SERVICE_THREADS
from horoball_server.coordinator.services import match
from horoball_server.coordinator.services import operator as operator_service
from horoball_server.matching.matcher import Matcher
from horoball_server.runtime import gate as gate_module
from horoball_server.runtime.gate import CALL_BYTES, Call, Caller, Gate, Service
from horoball_server.runtime.interpreter import QUICK_SWITCH_SECONDS, giving_way
from tests import http_client
from tests.harness import World

MARKETERS = marketer_pb2.DESCRIPTOR.services_by_name["MarketerService"]
WAIT_SECONDS = 60


class Desk:
    """A gate in front of one thread, whose handlers say whom they serve and then wait to be let go."""

    def __init__(self):
        self.callers = {}
        self.gate = Gate(lambda keys: list(map(self.callers.get, keys)))
        self.cpu_seconds = 0.0
        self._begun = queue.Queue()
        self._may_end = threading.Semaphore(0)
        handlers = SimpleNamespace(**{method.name: self._handle for method in MARKETERS.methods})
        revoking = frozenset({"EndCampaign"})
        service = Service(MARKETERS, handlers, Role.MARKETER, revoking=revoking, threads=1, takes_turns=True)
        self._rpcs = {rpc.method.name: rpc for rpc in self.gate.rpcs(service)}

    async def key(self, holder):
        key = new_credential(Role.MARKETER)
        self.callers[key] = Caller(Role.MARKETER, len(self.callers), holder)
        await self.gate.authenticate(key, Role.MARKETER)
        return key

    async def send(self, key, method="Match", content=b""):
        """Start a call, and return its task once it has got as far as it can. The task returns "OK" or the error."""
        task = asyncio.create_task(self._call(key, method, content))
        await settled()
        return task

    async def begun(self):
        """Wait until a handler begins, and return whom it serves."""
        return await asyncio.to_thread(self._begun.get, timeout=WAIT_SECONDS)

    def let_go(self, count=1):
        self._may_end.release(count)

    async def _call(self, key, method, content):
        call = Call(self._rpcs[method])
        try:
            await call.admit(key)
            await call.answer(content)
        except (HoroballError, asyncio.CancelledError) as error:
            call.finish(error)
            return error
        call.finish(None)
        return "OK"

    def _handle(self, request, caller):
        self._begun.put(caller.holder)
        assert self._may_end.acquire(timeout=WAIT_SECONDS)
        self.cpu_seconds += getattr(request, "size", 0)
        return match_pb2.MatchResponse()


async def settled():
    """Let every task of the event loop go as far as it can without a thread."""
    for _ in range(10):
        await asyncio.sleep(0)


@pytest.fixture
def desk(monkeypatch):
    monkeypatch.setattr(gate_module, "KNOWN_SECONDS", 10 * WAIT_SECONDS)
    return Desk()


@pytest.fixture
def run():
    return lambda scenario: asyncio.run(asyncio.wait_for(scenario(), WAIT_SECONDS))


def test_marketers_are_served_in_turn_however_many_keys_and_calls_each_has(desk, run):
    async def scenario():
        calls = [await desk.send(await desk.key("flood")) for _ in range(5)]
        calls += [await desk.send(await desk.key(holder)) for holder in ("ann", "ann", "bob")]
        served = []
        for _ in calls:
            served.append(await desk.begun())
            await settled()
            desk.let_go()
        assert await asyncio.gather(*calls) == ["OK"] * len(calls)
        assert served == ["flood", "ann", "bob", "flood", "ann", "flood", "flood", "flood"]

    run(scenario)


def test_a_cancelled_call_keeps_its_turn_while_its_thread_works_and_waiting_ones_are_dropped(desk, run):
    async def scenario():
        key = await desk.key("flood")
        working, waiting, last = [await desk.send(key) for _ in range(3)]
        assert await desk.begun() == "flood"
        working.cancel()
        waiting.cancel()
        await settled()
        without_a_thread = await desk.send(await desk.key("bob"))
        without_a_thread.cancel()
        other = await desk.send(await desk.key("ann"))
        desk.let_go(3)
        assert [await desk.begun(), await desk.begun()] == ["ann", "flood"]
        assert await other == await last == "OK"

    run(scenario)


def test_a_marketer_waits_for_the_cpu_that_they_used_beyond_a_burst_and_nobody_else_does(
    desk, run, monkeypatch
):
    waits = []
    sleep = asyncio.sleep

    async def noted_sleep(seconds):
        if seconds:
            waits.append(round(seconds))
        await sleep(0)

    clock = SimpleNamespace(monotonic=lambda: 0.0, thread_time=lambda: desk.cpu_seconds)
    monkeypatch.setattr(gate_module, "time", clock)
    monkeypatch.setattr(asyncio, "sleep", noted_sleep)
    burst = limits.CALL_BURST_SECONDS * limits.MARKETER_CPU_SHARE

    async def use(holder, cpu_seconds):
        desk.let_go()
        request = match_pb2.MatchRequest(size=int(cpu_seconds))
        assert await (await desk.send(await desk.key(holder), content=request.SerializeToString())) == "OK"

    async def scenario():
        await use("flood", burst - 1)
        await use("flood", 3)
        await use("ann", 1)
        assert waits == []
        await use("flood", 0)
        assert waits == [2 / limits.MARKETER_CPU_SHARE]

    run(scenario)


@pytest.mark.parametrize("size_bytes", [0, 10 * CALL_BYTES], ids=["small calls", "large calls"])
def test_a_long_backlog_is_told_when_to_retry_and_frees_its_room(desk, run, monkeypatch, size_bytes):
    monkeypatch.setattr(limits, "MAX_HELD_BYTES_PER_CALLER", 3 * (size_bytes + CALL_BYTES) + CALL_BYTES // 2)
    content = match_pb2.MatchRequest(page_token="x" * size_bytes).SerializeToString()

    async def scenario():
        key = await desk.key("flood")
        other = await desk.key("ann")
        for _ in range(2):
            calls = [await desk.send(key, content=content) for _ in range(3)]
            refusal = await (await desk.send(key, content=content))
            assert (refusal.reason, refusal.retry_seconds) == ("RATE_LIMITED", 1)
            calls.append(await desk.send(other, content=content))
            desk.let_go(len(calls))
            assert await asyncio.gather(*calls) == ["OK"] * len(calls)

    run(scenario)


def test_a_cancelled_revocation_takes_effect_even_for_a_call_that_waits_for_its_turn(desk, run):
    async def scenario():
        key = await desk.key("ann")
        revoking = await desk.send(key, "EndCampaign")
        waiting = await desk.send(key)
        await desk.begun()
        revoking.cancel()
        await settled()
        del desk.callers[key]
        desk.let_go(2)
        assert (await waiting).reason == "UNKNOWN_CREDENTIAL"

    run(scenario)


def test_a_lookup_that_a_revocation_overtakes_is_not_remembered(run, refused):
    answers = [None, Caller(Role.MARKETER)]
    gate = Gate(lambda _: [answers.pop()])
    key = new_credential(Role.MARKETER)

    async def scenario():
        lookup = asyncio.create_task(gate.authenticate(key, Role.MARKETER))
        await asyncio.sleep(0)
        gate.forget_callers()
        await lookup
        with refused("UNKNOWN_CREDENTIAL"):
            await gate.authenticate(key, Role.MARKETER)

    run(scenario)


def test_threads_switch_quickly_only_while_a_turn_is_taken(desk, run):
    usual_seconds = sys.getswitchinterval()

    async def scenario():
        with giving_way():
            call = await desk.send(await desk.key("ann"))
            await desk.begun()
        assert sys.getswitchinterval() == pytest.approx(QUICK_SWITCH_SECONDS, rel=0.05)
        desk.let_go()
        await call

    run(scenario)
    assert sys.getswitchinterval() == pytest.approx(usual_seconds, rel=0.05)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with World(tmp_path_factory.mktemp("turns"), http_port=0, sentence_model="") as world:
        yield world


@pytest.fixture
def stall(monkeypatch):
    """A stand-in for slow work. It counts the calls that reach it, and holds them until `may_end` is set."""
    stall = SimpleNamespace(begun=threading.Semaphore(0), may_end=threading.Event())

    def before(owner, name, when=lambda *_: True):
        original = getattr(owner, name)

        def stalled(*arguments, **options):
            if when(*arguments):
                stall.begun.release()
                assert stall.may_end.wait(2 * WAIT_SECONDS)
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, stalled)

    stall.before = before
    yield stall
    stall.may_end.set()


@pytest.fixture
def phone(served):
    return served.raw_phones(1)[0]


def check_that_it_is_served(phone):
    assert phone.check_in()
    url = phone.world.app.coordinator.http_url
    assert http_client.call(url, "DeviceService.GetStatement", phone.call.credential).error is None


def test_a_flood_by_many_keys_and_both_protocols_holds_up_no_phone_and_no_other_marketer(
    served, phone, stall
):
    stall.before(match, "match", when=lambda _, request: request.size)
    request = operator_pb2.CreateApiKeyRequest(role=Role.MARKETER, holder="flood")
    keys = [served.operator.CreateApiKey(request).secret for _ in range(2 * SERVICE_THREADS)]
    over_http = partial(http_client.call, served.app.coordinator.http_url, "MarketerService.Match")
    with ThreadPoolExecutor(2 * len(keys)) as senders, ExitStack() as stack:
        stack.callback(stall.may_end.set)
        large = match_pb2.MatchRequest(size=1)
        by_grpc = [senders.submit(served.marketer.Match, large, metadata=bearer(key)) for key in keys]
        by_http = [senders.submit(over_http, key, b'{"size": 1}') for key in keys]
        assert stall.begun.acquire(timeout=WAIT_SECONDS)
        check_that_it_is_served(phone)
        assert served.marketer.Match(match_pb2.MatchRequest()).in_words == "Everyone"
        assert not stall.begun.acquire(blocking=False)
    assert {call.result().in_words for call in by_grpc} == {"Everyone"}
    assert {call.result().status for call in by_http} == {200}


def test_operators_slow_calls_hold_up_no_phone_and_no_marketer(served, phone, stall):
    stall.before(operator_service.status, "status")
    with ThreadPoolExecutor(40) as senders, ExitStack() as stack:
        stack.callback(stall.may_end.set)
        for _ in range(40):
            senders.submit(served.status)
        for _ in range(SERVICE_THREADS):
            assert stall.begun.acquire(timeout=WAIT_SECONDS)
        check_that_it_is_served(phone)
        assert served.marketer.Match(match_pb2.MatchRequest()).in_words == "Everyone"


def test_a_search_that_waits_for_the_sentence_model_holds_up_no_match_of_its_marketer(served, stall):
    stall.before(served.coordinator.names, "nearest")
    with ThreadPoolExecutor(1) as senders, ExitStack() as stack:
        stack.callback(stall.may_end.set)
        senders.submit(served.marketer.SearchCategories, match_pb2.SearchCategoriesRequest(query="tea"))
        assert stall.begun.acquire(timeout=WAIT_SECONDS)
        assert served.marketer.Match(match_pb2.MatchRequest()).in_words == "Everyone"


def test_launches_and_edits_size_an_audience_while_phones_can_write(served, monkeypatch):
    target = Matcher.target
    enrolled = []

    def target_during_an_enrolment(*arguments):
        enrolled.extend(served.raw_phones(1))
        return target(*arguments)

    monkeypatch.setattr(Matcher, "target", target_during_an_enrolment)
    name = served.launch()
    after_launch = len(enrolled)
    change = {"name": name, "budget_minor": 2_000_000}
    request = marketer_pb2.UpdateCampaignRequest(campaign=change, update_mask={"paths": ["budget_minor"]})
    served.marketer.UpdateCampaign(request)
    assert 0 < after_launch < len(enrolled)


def test_an_edit_is_sized_again_if_the_campaign_changed_before_it_got_the_lock(served, monkeypatch):
    name = served.launch(by=served.new_marketer("editor"), sponsor="Editor")
    exclusive = served.store.exclusive

    def update(**fields):
        mask = {"paths": list(fields)}
        request = marketer_pb2.UpdateCampaignRequest(campaign={"name": name, **fields}, update_mask=mask)
        return served.server.marketer.UpdateCampaign(request, Caller(Role.MARKETER, holder="editor")).campaign

    def after_another_edit(transaction_name):
        monkeypatch.setattr(served.store, "exclusive", exclusive)
        update(audience={"all_of": [{"any_of": ["Tea"]}]})
        return exclusive(transaction_name)

    monkeypatch.setattr(served.store, "exclusive", after_another_edit)
    assert "Tea" in update(budget_minor=2_000_000).audience_in_words
