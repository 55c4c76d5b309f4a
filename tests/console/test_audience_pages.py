"""Building, saving and comparing audiences, in a browser."""

import threading

import pytest
from playwright.sync_api import expect

from horoball.credentials import Role
from horoball.v1.match_pb2 import MatchRequest
from tests import shop
from tests.console.browsing import button, check_page, tab_to
from tests.console.visitor import new_key
from tests.town import HOSTILE_NAME

pytestmark = [pytest.mark.browser, pytest.mark.slow]
FOOD = "Shelf 100 > Cat food"
LITTER = "Shelf 101 > Cat litter"


@pytest.fixture
def page(browse, learned):
    page = browse(learned, new_key(learned))
    page.goto("/audiences/new")
    return page


def pick(page, path, verb="Add"):
    page.get_by_label("Search interests").fill(path.split(" > ")[-1])
    button(page, f"{verb} {path}").click()


def save(page, title):
    button(page, "Save").or_(button(page, "Save as new")).click()
    page.get_by_label("Name", exact=True).fill(title)
    button(page, "Save audience").click()


def expect_reach(page, world, size=0, **audience):
    """Assert that the builder shows the reach that the coordinator itself gives for this audience."""
    answer = world.marketer.Match(MatchRequest(audience=audience, size=size))
    expect(page.locator(".in-words")).to_have_text(answer.in_words)
    expect(page.locator("#reach")).to_contain_text(f"{answer.reach.low:,} to {answer.reach.high:,}")


def test_reach_follows_or_and_exclusions_and_filters_and_survives_a_reload(page, learned):
    expect_reach(page, learned)
    pick(page, FOOD)
    pick(page, "Shelf 102 > Nappies")
    button(page, "And also like…").click()
    page.get_by_label("Search interests").fill("")
    page.get_by_role("button", name="Shelf 101: open").click()
    button(page, f"Add {LITTER}").click()
    pick(page, "Shelf 103 > Baby milk", "Exclude")
    page.locator("summary", has_text="household").click()
    page.get_by_label("no children").check()
    audience = {
        "all_of": [{"any_of": ["0.0", "2.0"]}, {"any_of": ["1.0"]}],
        "none_of": ["3.0"],
        "attributes": {"household": {"any_of": ["no children"]}},
    }
    expect(page.locator(".in-words")).to_have_text(
        learned.marketer.Match(MatchRequest(audience=audience)).in_words
    )
    page.locator(".map > svg").wait_for()
    check_page(page, "builder")
    page.reload()
    button(page, f"Remove {LITTER}").click()
    expect_reach(page, learned, **audience | {"all_of": audience["all_of"][:1]})


def test_an_audience_is_built_sized_and_saved_by_keyboard(page, learned):
    keys = page.keyboard
    tab_to(page, page.get_by_label("Search interests"))
    keys.type("cat food")
    tab_to(page, button(page, f"Add {FOOD}"))
    keys.press("Enter")
    expect_reach(page, learned, all_of=[{"any_of": ["0.0"]}])
    tab_to(page, page.get_by_label("Narrow or expand"))
    keys.press("PageUp")
    expect_reach(
        page, learned, int(page.get_by_label("Size", exact=True).input_value()), all_of=[{"any_of": ["0.0"]}]
    )
    expect(page.locator("#reach")).to_contain_text("Expanded from")
    tab_to(page, button(page, "Save"))
    keys.press("Enter")
    keys.type("Cat owners\n")
    expect(page.get_by_role("article").first).to_contain_text("Sized to")
    page.get_by_role("link", name="Cat owners").click()
    expect(button(page, f"Remove {FOOD}")).to_be_visible()


def test_a_related_category_and_a_branch_of_the_disc_add_with_a_click(page, learned):
    pick(page, FOOD)
    button(page, f"Add related {LITTER}").click()
    expect_reach(page, learned, all_of=[{"any_of": ["0.0", "1.0"]}])
    expect(page.locator("#insights")).to_contain_text("Their segments")
    page.locator(".map circle[data-place]", has_text="Shelf 104").click()
    button(page, "Add to the audience").click()
    expect_reach(page, learned, all_of=[{"any_of": ["0.0", "1.0", "4"]}])
    check_page(page, "builder-zoomed")


def test_a_list_is_uploaded_and_a_bad_one_or_a_contradiction_is_explained(page, learned):
    def upload(content):
        page.get_by_label("Upload a list").set_input_files(
            {"name": "own.csv", "mimeType": "text/csv", "buffer": content}
        )

    upload(b"id;price\n0.0;1\nCat fod;2\nNappies;2\n")
    expect_reach(page, learned, all_of=[{"any_of": ["0.0", "2.0"]}])
    said = [
        "Added 2 of 3.",
        "Row 3: No category is called 'Cat fod'. Did you mean",
        "skipped columns: 'price'.",
    ]
    expect(page.locator("#upload-report p")).to_contain_text(said)
    taxonomy = shop.SCHEMA.taxonomy
    many = [
        id_
        for id_, is_sensitive in zip(taxonomy.ids, taxonomy.sensitive, strict=True)
        if "." in id_ and not is_sensitive
    ][:30]
    upload("\n".join(["id", *many]).encode())
    button(page, "Remove all").wait_for()
    check_page(page, "builder-list")
    save(page, "Many")
    page.get_by_role("link", name="Many").click()
    page.get_by_role("button", name="Show all").click()
    page.locator("#groups .chips li:not(.more) button").last.click()
    expect(page.locator("#groups .chips li:not(.more)")).to_have_count(len({*many, "0.0", "2.0"}) - 1)
    button(page, "Remove all").click()
    pick(page, FOOD)
    pick(page, FOOD, "Exclude")
    expect(page.get_by_role("alert")).to_contain_text("Nobody could match")


def test_two_saved_audiences_are_compared_and_one_is_deleted(page, learned):
    for title, path in ("Food", FOOD), ("Food", LITTER):
        page.goto("/audiences/new")
        pick(page, path)
        save(page, title)
        page.get_by_role("link", name="Food", exact=True).or_(page.get_by_role("alert")).wait_for()
    expect(page.get_by_role("alert")).to_contain_text("another audience called")
    page.get_by_label("Name", exact=True).fill("Litter")
    button(page, "Save audience").click()
    page.get_by_role("link", name="Litter", exact=True).wait_for()
    check_page(page, "audiences")
    page.get_by_role("link", name="Compare two").click()
    both = learned.marketer.Match(
        MatchRequest(audience={"all_of": [{"any_of": ["0.0"]}, {"any_of": ["1.0"]}]})
    ).reach
    expect(page.locator(".compared", has_text="In both")).to_contain_text(f"{both.low:,} to {both.high:,}")
    check_page(page, "compare")
    page.goto("/audiences")
    button(page, "Delete").first.click()
    button(page, "Delete it").click()
    expect(page.get_by_role("link", name="Litter", exact=True)).to_have_count(0)


def test_a_saved_audience_is_changed_copied_and_renamed_and_a_stale_tab_overwrites_nothing(page):
    pick(page, FOOD)
    save(page, "Cats")
    page.get_by_role("link", name="Cats").click()
    button(page, "Save changes").wait_for()
    stale = page.context.new_page()
    stale.goto(page.url)
    pick(page, LITTER)
    button(page, "Save changes").click()
    expect(page.get_by_role("article").first).to_contain_text("Cat litter")
    pick(stale, "Shelf 102 > Nappies")
    button(stale, "Save changes").click()
    expect(stale.get_by_role("alert")).to_contain_text("changed in another tab")
    save(stale, "Cats and babies")
    card = stale.get_by_role("article").filter(has=stale.get_by_role("link", name="Cats", exact=True))
    button(card, "Rename").click()
    card.get_by_label("New name").fill("Cat owners")
    button(card, "Rename it").click()
    expect(stale.get_by_role("article").filter(has_text="Cat owners")).to_contain_text("Cat litter")
    expect(stale.get_by_role("article").filter(has_text="Cats and babies")).to_contain_text("Nappies")


def test_a_start_is_filled_in_saved_and_opened_again(page):
    button(page, "Win back those who stopped").click()
    save(page, "Empty")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator("#purchases input:invalid")).to_be_focused()
    pick(page, FOOD)
    bought = page.get_by_role("group", name="Purchase condition 1")
    bought.get_by_label("in the last").fill("30")
    expect(page.get_by_role("alert")).to_contain_text("it leaves out all the buyers that it asks for")
    bought.get_by_label("in the last").fill("120")
    bought.get_by_label("for at least").fill("19.99")
    sentence = (
        f'People who bought "{FOOD}" for a total of at least €19.99 in the last 120 days, '
        f'AND have not bought "{FOOD}" in the last 60 days'
    )
    expect(page.locator(".in-words")).to_have_text(sentence)
    page.locator(".map > svg").wait_for()
    check_page(page, "builder-purchases")
    save(page, "Lapsed")
    expect(page.get_by_role("article").first).to_contain_text(sentence)
    page.get_by_role("link", name="Lapsed").click()
    expect(page.locator(".in-words")).to_have_text(sentence)
    expect(bought.get_by_label("for at least")).to_have_value("19.99")


def test_a_cross_sell_takes_two_lists_and_the_likeliest_buyers_get_a_size(page):
    button(page, "Cross-sell").click()
    pick(page, FOOD)
    page.reload()
    page.get_by_role("group", name="Purchase condition 2").get_by_label("Add here").check()
    pick(page, LITTER)
    expect(page.locator(".in-words")).to_contain_text(f'AND have not bought "{LITTER}" in the last 90 days')
    button(page, "Next month's buyers").click()
    pick(page, LITTER)
    expect(page.locator(".in-words")).to_contain_text(f'are likeliest to buy "{LITTER}"')
    expect(page.get_by_label("Size", exact=True)).not_to_have_value("")


def test_before_anything_is_learned_the_builder_says_so_and_names_stay_text(browse, shared):
    page = browse(shared, new_key(shared))
    page.goto("/audiences/new")
    button(page, f"Add {HOSTILE_NAME}").click()
    expect(page.locator(".chips").first).to_contain_text(HOSTILE_NAME)
    expect(page.locator("#reach")).to_contain_text("It cannot be counted yet")
    expect(page.locator("#disc")).to_contain_text("The map appears once")
    check_page(page, "builder-empty")


@pytest.mark.browser
@pytest.mark.slow
def test_the_first_search_shows_words_at_once_and_meaning_when_it_is_ready(
    chromium, make_world, browse, stand_in_model, monkeypatch
):
    loaded = threading.Event()
    monkeypatch.setattr(stand_in_model, "run", lambda call, *arguments: loaded.wait(300) and call(*arguments))
    world = make_world(sentence_model="any")
    world.callback(loaded.set)
    page = browse(world, world.deployment.key(Role.MARKETER))
    page.goto("/audiences/new")
    coffee = page.get_by_role("button", name="Add Food > Coffee", exact=True)
    page.get_by_label("Search interests").fill("premium coffee")
    expect(coffee).to_be_visible()
    page.get_by_label("Search interests").fill("kaffee")
    expect(coffee).to_have_count(0)
    expect(page.get_by_text("Still looking")).to_be_visible()
    loaded.set()
    expect(coffee).to_be_visible()
