"""Measure the web app in headless Chromium, against `horoball dev`: its size, its speed and its heap.

    python benchmarks/web_app.py

The files come over loopback, so the times leave out a real network. The newcomer is a script, which reads nothing.
"""

import gzip
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from signal import SIGINT
from typing import Any
from urllib.parse import urljoin
from urllib.request import urlopen

import psutil
from playwright.sync_api import BrowserContext, BrowserType, Page, sync_playwright

WARM_STARTS = 3
SLOWING = 4
SLICE_SECONDS = 0.005
PATIENCE_MILLISECONDS = 180_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
CHOICES = ("Show me offers", "Help improve offers", "Help count results", "18 or older")
TIMED_WORK = """() => {
    const start = performance.now();
    for (let step = 0; step < 1e8; step++) globalThis.mixed = (globalThis.mixed * 31 + step) & 0xffff;
    return performance.now() - start;
}"""
LEAST_MEMORY_BYTES = 30_000_000
"""Less than Pyodide's memory once NumPy is loaded, and more than any file that the worker holds."""
WATCH_MEMORY = """() => {
    const subarray = Uint8Array.prototype.subarray;
    globalThis.largestBuffer = 0;
    Uint8Array.prototype.subarray = function (start, end) {
        globalThis.largestBuffer = Math.max(globalThis.largestBuffer, this.buffer.byteLength);
        return subarray.call(this, start, end);
    };
}"""
"""The worker does not expose its WebAssembly memory, but takes a slice of it whenever Python passes bytes out."""
WATCH_TASKS = """() => {
    window.longestTask = 0;
    new PerformanceObserver(tasks => {
        window.longestTask = Math.max(window.longestTask, ...tasks.getEntries().map(task => task.duration));
    }).observe({type: "longtask"});
}"""


@dataclass(frozen=True, kw_only=True)
class Figures:
    """What one browser measured."""

    first_offer_seconds: float
    warm_start_seconds: float
    longest_task_milliseconds: float
    """Zero if no task reached the 50 ms from which a browser reports one."""
    work_milliseconds: float
    """The time that the SDK's worker took for a fixed loop, which shows how much it was slowed."""
    heap_bytes: int


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        links = stack.enter_context(running_dev(folder))
        chromium = stack.enter_context(sync_playwright()).chromium
        link = next(links)
        print(f"First download, every file, gzip: {download_bytes(link) / 1e6:.1f} MB (goal: 15)")
        plain = measure(chromium, folder / "plain", link, slowing=1)
        print(
            f"The worker's heap after a report, WebAssembly's and JavaScript's: {plain.heap_bytes / 1e6:.0f} MB (150)"
        )
        show_times(plain)
        slowed = measure(chromium, folder / "slowed", next(links), slowing=SLOWING)
        ratio = slowed.work_milliseconds / plain.work_milliseconds
        print(f"With the CPU slowed {SLOWING} times (a loop in the worker took {ratio:.1f} times as long):")
        show_times(slowed)


def show_times(figures: Figures) -> None:
    longest = f"{figures.longest_task_milliseconds:.0f}" if figures.longest_task_milliseconds else "under 50"
    print(f"  From dev's link to a first offer: {figures.first_offer_seconds:.1f} s (60)")
    print(f"  Warm start to the offers, median of {WARM_STARTS}: {figures.warm_start_seconds:.1f} s (4)")
    print(f"  The page's longest task during a sync that reports: {longest} ms", flush=True)


@contextmanager
def running_dev(folder: Path) -> Iterator[Iterator[str]]:
    """Run `horoball dev` in a folder, and yield the links that it prints."""
    command = [str(Path(sys.executable).with_name("horoball")), "dev", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield links_in(process.stdout or ())
        finally:
            process.send_signal(SIGINT)


def links_in(lines: Any) -> Iterator[str]:
    for line in lines:
        if "without the web app" in line:
            sys.exit(line)
        yield from re.findall(r"http://\S+/#code=\S+", line)


def download_bytes(link: str) -> int:
    """Return the compressed size of all the files of the build, which is what a phone caches."""

    def fetch(name: str) -> bytes:
        with urlopen(urljoin(link, name)) as response:
            return bytes(response.read())

    return sum(len(gzip.compress(fetch(name), 6)) for name in json.loads(fetch("horoball/files.json")))


def measure(chromium: BrowserType, profile: Path, link: str, *, slowing: int) -> Figures:
    """Join in a new browser, wait for a report, and then open the app again several times."""
    browser = chromium.launch_persistent_context(
        profile, executable_path=shutil.which("chromium"), args=QUIET, viewport={"width": 390, "height": 844}
    )
    browser.set_default_timeout(PATIENCE_MILLISECONDS)
    with browser, slowed_down(profile, slowing):
        page = browser.new_page()
        first_offer_seconds = time_to_first_offer(page, link)
        page.evaluate("navigator.serviceWorker.ready")
        [worker] = [worker for worker in page.workers if worker.url.endswith("/worker.js")]
        worker.evaluate(WATCH_MEMORY)
        page.evaluate(WATCH_TASKS)
        browser.wait_for_event("response", lambda response: response.url.endswith("/Upload"))
        browser.wait_for_event("response", lambda response: response.url.endswith("/CheckIn"))
        longest_task_milliseconds = page.evaluate("window.longestTask")
        work_milliseconds = min(worker.evaluate(TIMED_WORK) for _ in range(3))
        webassembly_bytes = worker.evaluate("globalThis.largestBuffer")
        assert webassembly_bytes > LEAST_MEMORY_BYTES, "The WebAssembly memory was not seen."
        heap = webassembly_bytes + javascript_heap_bytes(browser, page)
        url = page.url
        page.close()
        return Figures(
            first_offer_seconds=first_offer_seconds,
            warm_start_seconds=statistics.median(time_warm_start(browser, url) for _ in range(WARM_STARTS)),
            longest_task_milliseconds=longest_task_milliseconds,
            work_milliseconds=work_milliseconds,
            heap_bytes=heap,
        )


def time_to_first_offer(page: Page, link: str) -> float:
    start = time.perf_counter()
    page.goto(link)
    page.get_by_role("button", name="Get started").click()
    for choice in CHOICES:
        page.get_by_role("switch", name=choice).click()
    for name in ("Agree and continue", "Coffee", "Show my offers"):
        page.get_by_role("button", name=name).click()
    page.wait_for_function("() => document.querySelector('article')")
    return time.perf_counter() - start


def time_warm_start(browser: BrowserContext, url: str) -> float:
    """Time a new tab from its navigation to an offer, with the app's files cached and the browser running."""
    with browser.new_page() as page:
        page.goto(url)
        shown_at = page.wait_for_function(
            "() => document.querySelector('article, .empty') && performance.now()"
        )
        assert page.get_by_role("heading", name="For you").is_visible()
        return float(shown_at.json_value()) / 1000


def javascript_heap_bytes(browser: BrowserContext, page: Page) -> int:
    """Return the size of the JavaScript heap of the SDK's worker."""
    devtools = browser.new_cdp_session(page)
    targets = devtools.send("Target.getTargets")["targetInfos"]
    [worker] = [target for target in targets if target["url"].endswith("/worker.js")]
    session = devtools.send("Target.attachToTarget", {"targetId": worker["targetId"]})
    messages: list[dict[str, Any]] = []
    devtools.on(
        "Target.receivedMessageFromTarget", lambda event: messages.append(json.loads(event["message"]))
    )
    question = json.dumps({"id": 1, "method": "Runtime.getHeapUsage"})
    devtools.send("Target.sendMessageToTarget", session | {"message": question})
    while not (answers := [message for message in messages if "id" in message]):  # The rest are events.
        page.wait_for_timeout(20)
    return int(answers[0]["result"]["totalSize"])


@contextmanager
def slowed_down(profile: Path, slowing: int) -> Iterator[None]:
    """Let all the processes of the browser with this profile run for only one slice of time in every `slowing`.

    Chromium's own throttling slows only a page's main thread, and the SDK runs in a worker.
    """
    flag = f"--user-data-dir={profile}"
    children = psutil.Process().children(recursive=True)
    browser = next(child for child in children if child.status() != "zombie" and flag in child.cmdline())
    stopping = threading.Event()

    def signal_all(processes: list[psutil.Process], method: str) -> None:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                getattr(process, method)()

    def interrupt() -> None:
        while slowing > 1 and not stopping.is_set():
            processes = [browser, *browser.children(recursive=True)]  # A new tab is a new process.
            for _ in range(20):
                signal_all(processes, "suspend")
                time.sleep(SLICE_SECONDS * (slowing - 1))
                signal_all(processes, "resume")
                time.sleep(SLICE_SECONDS)

    thread = threading.Thread(target=interrupt)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


if __name__ == "__main__":
    main()
