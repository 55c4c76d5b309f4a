"""One person's whole journey through the app, with every screen checked on the way."""
# ruff: noqa: RUF001 (the app's words have curly apostrophes)

import pytest
from playwright.sync_api import expect

from horoball_sdk.testing import schema_of
from horoball_simulator.sandbox import SAMPLE_BRANCHES
from tests.harness import sign_up
from tests.web.app_user import CHOICES, User

pytestmark = [pytest.mark.slow, pytest.mark.browser]

PATHS = [f"{top} > {name}" for top, names in SAMPLE_BRANCHES.items() for name in names]
SCHEMA = schema_of(
    [*PATHS, "Travel > Climbing", "Health > Diabetes"],
    {"age_band": ["18-29", "30-44"], "religion": ["some", "none"]},
)


def test_a_person_joins_uses_everything_and_leaves(playwright, tmp_path):
    with User(playwright, tmp_path, schema=SCHEMA) as user:
        user.launch(
            "Corner Roastery",
            "Your second coffee is on us",
            "Coffee",
            body="Any size, every weekday before 11.",
            code="SECONDCUP",
            price_minor=90,
        )
        user.launch("Spoke & Chain", "20% off a spring service", "Cycling", body="Brakes, gears and a wash.")
        user.launch("Blue Cellar", "Two tickets for one", "Jazz", body="Live trios every Thursday.")
        user.launch("Leaf House", "A free tasting box", "Tea")
        join(user)
        user.wait_until_cached()
        assert any(url.endswith("/CheckIn") for url in user.requests)

        user.requests.clear()
        pick_interests(user)
        take_offers(user)
        record_a_purchase(user)
        edit_interests(user)
        block_and_unblock(user)
        assert user.requests == []  # Nothing that the person did or saw made a request, even to the cache.

        import_a_file(user, tmp_path)
        user.go("Earnings")
        user.check("earnings", "Your share of what sponsors paid")
        export(user)
        withdraw(user)
        erase(user)


def join(user):
    code = user.world.codes(1)[0]
    user.open(f"#code={code}")
    user.check("welcome", "Get started")
    assert user.page.url == user.site.url
    user.tap("Get started")
    for choice in CHOICES:
        expect(user.switch(choice)).not_to_be_checked()
    expect(user.page.get_by_role("button", name="Agree and continue")).to_be_disabled()
    user.check("consent", "You’re in charge")
    user.tap("How your data is used")
    user.check("notice", "Notice version 1")
    user.tap("Close")
    assert [url for url in user.requests if not url.startswith(user.site.url)] == []
    user.agree()
    user.sees("What do you like?")


def pick_interests(user):
    for name in ("Coffee", "Cycling", "Jazz"):
        user.tap(name)
    expect(user.page.get_by_role("button", pressed=True)).to_have_count(3)
    expect(user.page.get_by_text("Diabetes")).to_have_count(0)
    user.check("picker", "Show my offers")
    user.tap("Show my offers")


def take_offers(user):
    user.check("offers", "You like Coffee.")
    expect(user.page.get_by_role("article")).to_have_count(3)
    user.go("Wallet")
    user.check("wallet-empty", "Nothing saved yet")
    user.go("Offers")
    user.tap("Save offer", user.card("second coffee"))
    user.check("coupon-notice", "Before you use it")
    assert "SECONDCUP" not in user.page.content()
    assert "example.com/cup" not in user.page.content()
    user.tap("Use it now")
    user.check("coupon", "SECONDCUP")
    expect(user.page.get_by_role("link", name="Open")).to_have_attribute("href", "https://example.com/cup")
    user.tap("Close")
    user.tap("Save offer", user.card("spring service"))
    user.tap("Keep for later")
    user.tap("No thanks", user.card("Two tickets"))
    user.check("offers-empty", "You’re all caught up")


def record_a_purchase(user):
    user.go("Wallet")
    user.tap("Add a purchase")
    user.page.get_by_role("searchbox").fill("piz")
    user.check("purchase-search", "Pizza")
    user.tap("Pizza")
    user.page.get_by_label("Price in EUR").fill("1,250")
    user.tap("Save purchase")
    user.check("purchase", "Enter a price such as 12.50.")
    user.page.get_by_label("Price in EUR").fill("12,5")
    user.tap("Save purchase")
    expect(user.page.get_by_role("dialog")).to_have_count(0)
    user.go("Offers")
    user.go("Wallet")
    user.check("wallet", "Pizza")
    user.tap("Add a purchase")
    user.page.get_by_role("searchbox").fill("opera")
    user.tap("Opera")
    user.page.get_by_label("Price in EUR").fill("40")
    user.tap("Save purchase")
    expect(user.page.get_by_role("button", name="Remove")).to_have_count(2)
    user.page.get_by_role("button", name="Remove").first.click()
    expect(user.page.get_by_role("button", name="Remove")).to_have_count(1)


def edit_interests(user):
    user.go("Interests")
    user.page.get_by_role("link", name="Music").click()
    user.tap("Not for me: Opera")
    user.check("interests-branch", "Hip hop")
    user.page.go_back()
    user.tap("Remove Jazz")
    user.check("interests", "Not for you")
    expect(user.page.get_by_label("Religion")).to_have_count(0)
    user.page.get_by_label("Age band").select_option("30-44")
    user.page.get_by_text("Import from a file").scroll_into_view_if_needed()
    user.check("interests-foot", "About you")
    user.page.get_by_role("searchbox").fill("tea")
    user.tap("Like Tea")
    user.check("interests-search", "Food and drink")


def block_and_unblock(user):
    user.go("Offers")
    user.tap("More about A free tasting box")
    user.check("reasons", "Why you see this")
    user.tap("Hide offers about Tea")
    expect(user.card("tasting box")).to_have_count(0)
    user.tap("Undo")
    user.tap("More about A free tasting box")
    user.tap("Hide offers from Leaf House")
    expect(user.card("tasting box")).to_have_count(0)
    user.go("Privacy")
    user.tap("Hidden sponsors and topics")
    user.check("blocks", "leaf house")
    user.tap("Unhide")
    user.sees("Nothing is hidden")
    user.tap("Close")
    user.go("Offers")
    expect(user.card("tasting box")).to_be_visible()


def import_a_file(user, folder):
    (folder / "empty.zip").write_bytes(b"PK")
    (folder / "likes.txt").write_text("Camping\nBeaches\nClimbing\nUnicycles\n")
    user.go("Interests")
    user.tap("Import from a file")
    user.check("import", "never uploaded")
    user.page.get_by_label("Choose a file").set_input_files(folder / "empty.zip")
    user.check("import-failed", "That file couldn’t be read")
    assert "\nempty.zip: " in user.page.get_by_role("dialog").inner_text()  # With no folder before it.
    user.page.get_by_label("Choose a file").set_input_files(folder / "likes.txt")
    user.check("imported", "2 interests added")
    user.sees("1 entry not recognised")
    expect(user.page.get_by_role("button", name="Like \u2068Climbing")).to_have_count(2)
    user.tap("Done")


def export(user):
    user.go("Privacy")
    user.check("privacy", "100% left")
    held = user.exported()
    opinions = {interest["path"].split(" > ")[-1]: interest["liked"] for interest in held["interests"]}
    liked = ["Coffee", "Cycling", "Pizza", "Tea", "Camping", "Beaches"]
    assert opinions == dict.fromkeys(liked, True) | {"Opera": False}
    assert held["attributes"] == {"age_band": "30-44"}
    assert [action["amount_minor"] for action in held["actions"]] == [1250]
    assert {receipt["notice_version"] for receipt in held["consents"]} == {"1"}
    assert len(held["wallet"]) == 2
    assert "not_fetched" not in held["coordinator"]
    user.check("privacy-foot", "Erase my data")


def withdraw(user):
    user.switch("Help improve offers").click()
    expect(user.switch("Help improve offers")).not_to_be_checked()
    assert {receipt["purpose"] for receipt in user.exported()["consents"]} == {"offers", "measurement"}
    user.tap("Turn everything off")
    user.go("Offers")
    user.check("offers-off", "Offers are turned off")


def erase(user):
    user.go("Privacy")
    user.tap("Erase my data")
    user.check("erase", "can’t be undone")
    with user.browser.context.expect_event(
        "response", lambda response: response.url.endswith("/DeleteDevice")
    ):
        user.tap("Erase everything")
    user.sees("Get started")
    expect(user.page.get_by_text("tell our server")).to_have_count(0)
    assert user.page.evaluate("localStorage.length + sessionStorage.length") == 0

    user.tap("Get started")
    user.agree()
    user.page.get_by_label("Invitation code").fill("not a code")
    user.tap("Join")
    user.check("join", "That doesn’t look like a code")
    spent = user.world.codes(1)[0]
    phone = user.world.open_profile("other")
    sign_up(phone, spent).sync()
    user.page.get_by_label("Invitation code").fill(spent)
    user.tap("Join")
    user.sees("That code didn’t work")
    user.page.get_by_label("Invitation code").fill(f" {user.site.url}#code={user.world.codes(1)[0]} ")
    user.tap("Join")
    user.tap("Skip for now")
    user.go("Wallet")
    user.sees("Nothing saved yet")
