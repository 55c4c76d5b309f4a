"""When the app calls the coordinator, which must not depend on the person. The tests share one open app."""

import pytest
from playwright.sync_api import expect

from tests.web.app_user import User
from tests.web.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.browser]

RECORD_CALLS = """{
    window.calls = [];
    window.Worker = class extends Worker {
        postMessage(request) {
            const call = { method: request.call?.method, given: request.call?.given, askedAt: Date.now() };
            calls.push(call);
            this.addEventListener("message", ({ data }) => {
                if (data.id === request.id) Object.assign(call, JSON.parse(data.reply), { answeredAt: Date.now() });
            });
            super.postMessage(request);
        }
    };
}"""
"""A script that keeps the page's calls of the SDK, with their results and their times by the page's clock."""


@pytest.fixture(scope="module")
def user(playwright, tmp_path_factory):
    with User(playwright, tmp_path_factory.mktemp("syncing"), sync_seconds=3_600) as user:
        user.browser.context.add_init_script(RECORD_CALLS)
        user.launch("Roastery", "A free cup", "Coffee")
        user.join("Coffee")
        user.sees("A free cup")
        yield user


def wait_for_answers(user):
    until(lambda: user.page.evaluate("passTime(0).then(() => calls.every(call => call.answeredAt))"))


def test_a_sync_is_asked_for_at_the_due_time_whatever_was_done_meanwhile(user):
    wait_for_answers(user)
    last = user.page.evaluate("calls.findLast(call => call.method === 'sync')")
    due_at = last["answeredAt"] + 1_000 * last["value"]["nextSyncSeconds"]
    user.pass_time(7.3)
    user.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    user.exported()
    user.page.evaluate("(dueAt) => passTime(dueAt - 1 - Date.now())", due_at)
    wait_for_answers(user)

    user.page.evaluate("calls.length = 0, passTime(2)")
    assert until(lambda: user.page.evaluate("calls[0]?.method")) == "syncIfOverdue"


def test_the_list_of_offers_opens_without_the_schema_and_is_ranked_once(user):
    user.go("Offers")
    user.page.reload()
    user.sees("For you")
    until(lambda: user.page.evaluate("calls.some(call => call.method === 'syncIfOverdue')"))
    wait_for_answers(user)
    methods = user.page.evaluate("calls.map(call => call.method)")
    assert methods.count("offers") == 1
    assert "schema" not in methods


@pytest.mark.parametrize("is_adult", [True, False])
def test_turning_offers_on_checks_in_whatever_the_persons_age(user, is_adult):
    user.go("Privacy")
    set_switch(user, "18 or older", is_adult)
    set_switch(user, "Show me offers", False)
    with user.browser.context.expect_event("response", lambda response: response.url.endswith("/CheckIn")):
        set_switch(user, "Show me offers", True)
    wait_for_answers(user)


def test_where_the_browser_tells_no_network_the_person_can_still_save_data(user):
    def is_metered():
        wait_for_answers(user)
        user.page.evaluate("calls.length = 0, document.dispatchEvent(new Event('visibilitychange'))")
        call = until(lambda: user.page.evaluate("calls.find(call => call.method === 'syncIfOverdue')"))
        return call["given"][0]["metered"]

    user.go("Privacy")
    user.sees("tell Wi-Fi from mobile data")
    expect(user.switch("Use mobile data")).to_be_checked()
    assert not is_metered()
    set_switch(user, "Use mobile data", False)
    assert is_metered()
    set_switch(user, "Use mobile data", True)


def set_switch(user, name, is_on):
    if user.switch(name).is_checked() != is_on:
        user.switch(name).click()
    expect(user.switch(name)).to_be_checked(checked=is_on)
