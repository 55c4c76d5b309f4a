"""A tab with the host in it, driven from Python, and the ways in which tests reach inside a built host."""

import sqlite3
from contextlib import closing
from zipfile import ZipFile

from horoball.errors import HoroballError

PURPOSES = ["offers", "training", "measurement"]
_PREPARE = """async () => {
    window.host = await import("./horoball/index.js");
    window.settled = (promise) => promise.then(
        (value) => ({ value }),
        (error) => error instanceof host.HoroballError ? { ...error, message: error.message } : Promise.reject(error),
    );
    window.started = [];
}"""


class Tab:
    """A page of a site. A refusal in it is raised here as a HoroballError, whose `kind` names its class."""

    def __init__(self, browser, site):
        self.page = browser.open(site.url)
        self.page.evaluate(_PREPARE)

    def run(self, expression, given=None):
        """Await a JavaScript expression, which may use `host`, `profile` and `given`."""
        outcome = self.page.evaluate(f"(given) => settled((async () => {expression})())", given)
        if "reason" in outcome:
            error = HoroballError(outcome["reason"], outcome["message"], field=outcome["field"])
            error.kind = outcome["kind"]
            raise error
        return outcome["value"]

    def open(self, **options):
        self.run("{ window.profile = await host.openProfile(given); }", options)
        return self

    def call(self, method, *given):
        return self.run("profile[given[0]](...given.slice(1))", [method, *given])

    def start(self, method, *given):
        """Begin a call, and return a function that waits for its result."""
        begin = """{
            const call = profile[given[0]](...given.slice(1));
            call.catch(() => {});
            return started.push(call);
        }"""
        count = self.run(begin, [method, *given])
        return lambda: self.run("started[given]", count - 1)

    def sign_up(self, code, *likes):
        self.call("consent", PURPOSES, {"noticeVersion": "1"})
        self.call("declareAdult")
        self.call("enrol", code)
        self.call("like", list(likes))
        return self

    def devtools(self, command, **parameters):
        # A session's overrides end with it, so it is left open.
        return self.page.context.new_cdp_session(self.page).send(command, parameters)


def run_first_in_worker(site, script):
    """Make a built host's worker run some JavaScript before its own."""
    worker = site.folder / "horoball/worker.js"
    worker.write_text(f"{{{script}}}\n{worker.read_text()}")


def run_first_in_python(site, source):
    """Make a built host run some Python before it opens a profile. A method that it adds to Profile can be called."""
    package = "horoball_sdk/browser/__init__.py"
    add_to_archive(site.folder / "horoball/sdk.zip", {package: source}, without=f"{package}c")


def add_to_archive(path, files, without=None):
    with ZipFile(path) as archive:
        kept = {name: archive.read(name) for name in archive.namelist() if name != without}
    with ZipFile(path, "w") as archive:
        for name, content in (kept | files).items():
            archive.writestr(name, content)


def stored_files(browser):
    """Return the content of each file in the browser's private file systems, read from the disk."""
    return [
        path.read_bytes()
        for path in browser.folder.glob("Default/File System/*/t/*/*")
        if path.name.isdigit()
    ]


def stored_rows(browser, *queries):
    """Return the rows of each query on the profile's file, read from the disk."""
    [content] = [content for content in stored_files(browser) if content.startswith(b"SQLite format 3")]
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content)
        return [database.execute(query).fetchall() for query in queries]
