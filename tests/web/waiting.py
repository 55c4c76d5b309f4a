"""How the browser tests wait: for a condition, and never for a time or against one of the page's timers."""

import time

PATIENCE_SECONDS = 180
"""The limit on any one wait. Only a test that fails takes this long, so it allows for a very busy machine."""
STOP_THE_PAGES_CLOCK = """{
    const { setTimeout: startRealTimer, clearTimeout: clearRealTimer } = window;
    const timers = new Map();
    let now = Date.now();
    let lastId = 1e9;
    const startTimer = (run, delay, period) => {
        timers.set(++lastId, { id: lastId, run, at: now + delay, period });
        return lastId;
    };
    Date.now = () => now;
    window.setTimeout = (run, delay) => (delay > 0 ? startTimer(run, delay) : startRealTimer(run));
    window.setInterval = (run, period) => startTimer(run, period, period);
    window.clearTimeout = window.clearInterval = (id) => timers.delete(id) || clearRealTimer(id);
    window.passTime = async (milliseconds) => {
        await new Promise((resolve) => requestAnimationFrame(() => startRealTimer(resolve)));
        const end = now + milliseconds;
        for (;;) {
            const [first] = [...timers.values()].sort((left, right) => left.at - right.at);
            if (!first || first.at > end) break;
            now = first.at;
            if (first.period) first.at += first.period;
            else timers.delete(first.id);
            first.run();
        }
        now = end;
    };
}"""
"""A script after which a page's time passes only in `passTime`, which first lets what is on screen start its timers.

Playwright's own paused clock would also stop frames and timers without a delay, which Preact and axe-core need.
"""


def until(condition):
    """Call a function until its result is true, and return that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def put_clock_forward(page, seconds):
    """Put forward the clock of the SDK's worker in a page. Beyond five minutes in all, the SDK calls it wrong."""
    [worker] = [worker for worker in page.workers if worker.url.endswith("/horoball/worker.js")]
    worker.evaluate(
        "(seconds) => { const { now } = Date; Date.now = () => now() + seconds * 1000; }", seconds
    )
