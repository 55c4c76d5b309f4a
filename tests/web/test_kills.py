"""The browser is killed at seeded points, among second tabs, lost networks and cleared storage.

Each life of the browser checks what the last one left, does a few things, and is frozen at one of its writes, flushes
or calls. All its processes then get SIGKILL. The coordinator asks for more than a phone's budget allows.
"""

import random
import shutil
import time
from collections import Counter, defaultdict

import pytest

from horoball.errors import HoroballError
from horoball.private_sum.policy import BudgetShare
from horoball.v1 import operator_pb2
from tests.web.rounds import open_costly_round, watch_uploads
from tests.web.tabs import PURPOSES, Tab, run_first_in_worker, stored_files, stored_rows

pytestmark = [pytest.mark.slow, pytest.mark.browser]
COST = 0.3
"""The part of the learning budget that each round costs, so that a phone must refuse the fourth."""
FREEZE_IN_WORKER = """
    const wanted = new URL(location).searchParams;
    let left = Number(wanted.get("count"));
    let isArmed = wanted.get("kind") === "recovery";
    let isOffline = false;
    const channel = new BroadcastChannel("faults");
    channel.onmessage = ({ data }) => {
        isArmed = true;
        isOffline = data.isOffline;
        channel.postMessage("armed");
    };
    const reach = (kind, point) => {
        if (isArmed && [kind, "recovery"].includes(wanted.get("kind")) && left-- === 0) {
            channel.postMessage(point);
            for (;;);
        }
    };
    for (const method of ["write", "truncate", "flush"]) {
        const real = FileSystemSyncAccessHandle.prototype[method];
        FileSystemSyncAccessHandle.prototype[method] = function (...given) {
            reach("storage", method);
            return real.apply(this, given);
        };
    }
    const realFetch = fetch;
    self.fetch = async (url, options) => {
        if (options?.method !== "POST") return realFetch(url, options);
        const rpc = url.split("/").at(-1);
        reach(rpc, `before ${rpc}`);
        const response = await realFetch(url, options);
        reach(rpc, `after ${rpc}`);
        if (isOffline && rpc !== "CheckIn" && rpc !== "Download") throw new TypeError("The reply was lost.");
        return response;
    };
"""
FREEZE_IN_PAGE = """{
    const RealWorker = Worker;
    window.Worker = function (url, options) { return new RealWorker(`${url}?${given}`, options); };
    window.faults = new BroadcastChannel("faults");
    const hear = (wanted) => new Promise((resolve) => {
        faults.addEventListener("message", ({ data }) => wanted(data) && resolve(data));
    });
    window.armed = hear((said) => said === "armed");
    window.frozen = hear((said) => said !== "armed").then((point) => ({ frozenAt: point }));
}"""


class FrozenError(Exception):
    """The worker has stopped at its seeded point."""


class Run:
    """One browser's many lives, and what must be true at the start of each."""

    def __init__(self, site, launch, arrived, seed):
        self.site = site
        self.world = site.world
        self.launch = launch
        self.arrived = arrived
        self.random = random.Random(seed)
        self.seen = Counter()
        self.rounds = {}
        self.open_round = None
        self.devices = set()
        """The enrolments of installations whose storage has been cleared."""
        self.install()

    def install(self):
        self.first_upload = len(self.arrived)
        self.devices |= {upload.device.id for upload in self.arrived}
        self.likes = set()
        self.erased_likes = set()
        self.uploads_at_withdrawal = None
        self.is_erased = False
        self.has_withdrawn = False
        self.is_new = True

    def live(self, number):
        self.world.clock.advance(seconds=max(time.time() - self.world.clock.now(), 0))
        kind = self.random.choice(["storage"] * 6 + ["Upload"] * 3 + ["Enrol", "DeleteDevice", "recovery"])
        count = self.random.randrange({"storage": 150, "recovery": 12}.get(kind, 2))
        self.browser = self.launch()
        self.tab = Tab(self.browser, self.site)
        self.tab.run(FREEZE_IN_PAGE, f"kind={kind}&count={count}")
        try:
            self.until_frozen("host.openProfile().then((opened) => { window.profile = opened; })")
            self.check()
            is_offline = self.random.random() < 0.2
            self.seen["lost network"] += is_offline
            self.tab.run("(faults.postMessage(given), armed)", {"isOffline": is_offline})
            self.act(number)
            self.seen["killed at rest"] += 1
        except FrozenError as point:
            self.seen[f"killed at {point}"] += 1
        self.browser.kill()
        if self.random.random() < 0.1:
            shutil.rmtree(self.browser.folder / "Default/File System")
            self.seen["cleared storage"] += 1
            self.install()

    def until_frozen(self, promise, given=None):
        result = self.tab.run(f"Promise.race([frozen, {promise}])", given)
        if isinstance(result, dict) and "frozenAt" in result:
            raise FrozenError(result["frozenAt"])
        return result

    def call(self, method, *given):
        return self.until_frozen("profile[given[0]](...given.slice(1))", [method, *given])

    def act(self, number):
        self.is_new = False
        if self.call("erasurePending"):
            self.sync()
        self.is_erased = False
        self.has_withdrawn = False
        self.uploads_at_withdrawal = None
        self.call("consent", PURPOSES, {"noticeVersion": "1"})
        self.call("declareAdult")
        if self.call("needsCode"):
            self.call("enrol", self.world.codes(1, load=True)[0])
            self.sync()
        like = f"Private-{number}-like"
        self.call("like", [like])
        self.likes.add(like)
        if self.random.random() < 0.15:
            self.try_second_tab()
        if self.open_round is None or self.random.random() < 0.6:
            self.next_round()
        ending = self.random.choice(["sync", "sync", "sync", "withdraw", "erase"])
        if ending == "sync":
            self.sync()
            return
        self.tab.start("sync", {"networkReturned": True})
        self.tab.page.wait_for_timeout(self.random.randrange(2_500))
        if ending == "erase":
            doomed = self.likes
            self.likes = set()  # An erasure that is cut off may or may not have happened.
            self.call("erase")
            self.erased_likes |= doomed
            self.is_erased = True
        else:
            self.call("withdraw")
        self.has_withdrawn = True
        self.seen[ending] += 1
        self.until_frozen("Promise.allSettled(started).then(() => {})")  # A call may have left just before.
        self.uploads_at_withdrawal = len(self.arrived)
        self.sync()

    def sync(self):
        result = self.call("sync", {"networkReturned": True})
        self.seen["refused for budget"] += any(
            found["reason"] == "BUDGET_EXHAUSTED" for found in result["refusals"]
        )

    def try_second_tab(self):
        with pytest.raises(HoroballError, match="another tab"):
            Tab(self.browser, self.site).open()
        self.seen["second tab"] += 1

    def next_round(self):
        self.close_round()
        self.open_round = open_costly_round(self.world, COST)
        self.rounds[self.open_round.terms.digest] = self.open_round.terms

    def close_round(self):
        """Close the open round, and check that it counted no phone twice."""
        if self.open_round is None:
            return
        name = f"rounds/{self.open_round.id}"
        self.world.operator.CloseRound(operator_pb2.CloseRoundRequest(name=name))
        cohort = self.world.operator.GetRound(operator_pb2.GetRoundRequest(name=name)).round.cohort
        digest = self.open_round.terms.digest
        assert cohort <= len(
            {upload.device.id for upload in self.arrived if upload.report.terms_digest == digest}
        )
        self.seen["reports counted"] += cohort
        self.world.settle()

    def check(self):
        integrity, charges = stored_rows(
            self.browser, "PRAGMA integrity_check", "SELECT terms_digest FROM ledger"
        )
        assert integrity == [("ok",)]
        sent = defaultdict(set)
        for upload in self.arrived[self.first_upload :]:
            assert upload.device.id not in self.devices, "an old enrolment reported with a new budget"
            sent[upload.report.terms_digest].add(upload.report.id)
        assert sent.keys() <= {digest for (digest,) in charges}, "a report left without its charge"
        assert all(len(reports) == 1 for reports in sent.values()), "a round got two reports"
        spent = sum(self.rounds[digest].charge(self.rounds[digest].bound ** 2) for digest in sent)
        assert spent <= self.world.app.policy.budget(BudgetShare.LEARNING)

        held = {interest["categoryId"] for interest in self.call("interests")}
        assert self.likes <= held
        stored = b"".join(stored_files(self.browser))
        assert [like for like in self.erased_likes if like.encode() in stored] == []
        if self.is_new:
            assert self.call("needsCode")
        if self.is_erased or self.is_new:
            assert held == set()
        if self.has_withdrawn:
            assert self.call("consents") == {}
        if self.uploads_at_withdrawal is not None:
            assert len(self.arrived) == self.uploads_at_withdrawal


@pytest.mark.parametrize(
    ("seed", "kills"), [(0, 4), *(pytest.param(seed, 25, marks=pytest.mark.faults) for seed in range(1, 5))]
)
def test_kills(site, launch, monkeypatch, seed, kills):
    site.build_host()
    run_first_in_worker(site, FREEZE_IN_WORKER)
    run = Run(site, launch, watch_uploads(monkeypatch), seed)
    for number in range(kills):
        run.live(number)
    run.browser = launch()
    run.tab = Tab(run.browser, site)
    run.tab.run(FREEZE_IN_PAGE, "kind=none")
    run.tab.open()
    run.check()
    run.close_round()
    print(dict(sorted(run.seen.items())))
    assert run.seen["reports counted"] > 0
    assert run.seen["killed at rest"] < kills
