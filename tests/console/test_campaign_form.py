"""What the campaign form sends to the coordinator, and how refusals come back, without a browser."""

import io
import json
import re
from html import unescape

import pytest

from horoball.credentials import Role
from horoball.schema.sensitive_flags import Flags, flag
from horoball.v1 import marketer_pb2, operator_pb2
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.public import encode_schema
from horoball_console.marketer.design import rescaled
from horoball_marketer import Audience, Creative, Draft, connect
from tests.cli.accounts import settle_of_each_kind
from tests.console.forms import Fields, OpenForm, editing, filled, in_days, launch, new_sponsor
from tests.console.visitor import Visitor, console_app, new_key, text_of
from tests.harness import SCHEMA

MEASURED = {"has_holdout": "y", "holdout": "20", "goals-0-kind": "purchase"}
NARROW = "0 " + json.dumps({"all_of": [{"any_of": [name]} for name in ("Coffee", "Tea", "Cycling", "Jazz")]})
TEA = '{"all_of": [{"any_of": ["Tea"]}]}'


@pytest.fixture
def marketer(app, shared):
    """A visitor, and a function that lists its campaigns as the coordinator has them."""
    key = new_key(shared)
    stub = MarketerServiceStub(shared.channel(key))
    return Visitor(app, key), lambda: stub.ListCampaigns(marketer_pb2.ListCampaignsRequest()).campaigns


@pytest.mark.parametrize(
    ("fields", "wrong", "said"),
    [
        ({"price": "40 cents"}, "price", "Enter an amount in EUR"),
        ({"budget": "0.10"}, "budget", "Budget must be between the price and €100,000,000,000.00"),
        ({"budget": "0.80"}, "budget", "Budget must be at least €"),
        ({"audience": NARROW, "variants-0-link": "https://example.com"}, "audience", "a wider audience"),
        ({"end": in_days(-1)}, "end", "End must be"),
        ({"end": "0001-01-01T00:00"}, "end", "Enter a year"),
        ({"start": "?"}, "start", "Enter a whole date"),
        ({"zone": "../etc"}, "zone", "Not a valid choice"),
        ({"cap": "9" * 30}, "cap", "Enter a whole number from 1 to 100"),
        ({"variants-0-link": "http://example.com"}, "variants-0-link", "Link must be an https address"),
        ({"audience": '0 {"all_of": [{"any_of": ["Asthma"]}]}'}, "audience", "sensitive"),
        (MEASURED | {"variants-1-body": "No title"}, "variants-1-title", "This is needed"),
        (
            {"variants-0-picture": "0" * 64, "variants-0-alt_text": "A"},
            "variants-0-picture",
            "Choose it again",
        ),
        (MEASURED | {"window": "nan"}, "window", "Enter a number"),
        (MEASURED | {"window_unit": "weeks"}, "window_unit", "Not a valid choice"),
        (MEASURED | {"audience": "0 {}"}, "goals-0-categories", "names no category"),
        (MEASURED | {"goals-0-categories": "Teak"}, "goals-0-categories", "Teak"),
        (MEASURED | {"goals-0-kind": "event", "goals-0-event": "A b"}, "goals-0-event", "Event"),
        (MEASURED | {"holdout": ""}, "holdout", "from 1 to 99"),
    ],
)
def test_a_refusal_stands_beside_its_field(visitor, fields, wrong, said):
    errors = filled(visitor, **fields).send("review").json["errors"]
    assert list(errors) == [wrong]
    assert said in errors[wrong]


def test_every_slip_is_told_at_once(visitor):
    slips = {
        "sponsor": "",
        "variants-0-title": "",
        "variants-0-link": "https://https://example,com",
        "variants-0-translations-0-title": "",
        "start": in_days(-365),
        "price": "40 cents",
        "budget": "",
    }
    errors = filled(visitor, **slips, **{"variants-0-language": "en"}).send("review").json["errors"]
    assert errors.keys() == {*slips, "variants-0-translations-0-language"}


def test_a_price_and_a_link_are_read_as_people_write_them(marketer):
    visitor, campaigns = marketer
    form = filled(visitor, audience="0 {}", price="0,50 €", **{"variants-0-link": "shop.example/tea"})
    assert "https://shop.example/tea" in form.send().json["preview"]
    form.launch(**{"variants-0-link": ""})
    assert campaigns()[0].price_minor == 50


def test_a_half_typed_date_is_not_lost_to_a_button(visitor):
    assert list(filled(visitor, start="?").send("add-variant").json["errors"]) == ["start"]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        (("5", "seconds"), ("5", "seconds")),
        (("0.5", "days"), ("12", "hours")),
        (("48", "hours"), ("2", "days")),
    ],
)
def test_a_window_comes_back_in_the_largest_unit_that_fits(visitor, typed, shown):
    form = filled(visitor, **MEASURED, window=typed[0], window_unit=typed[1])
    form.send()
    values = Fields(visitor.get(form.path)).values
    assert (values["window"], values["window_unit"]) == shown


def test_a_draft_launches_once_and_only_as_it_was_reviewed(marketer):
    visitor, campaigns = marketer
    form = filled(visitor)
    outdated = Fields(form.review()).values
    reviewed = Fields(form.review(budget="500")).values
    assert "Nothing went out" in text_of(visitor.post(f"{form.path}/launch", **outdated))
    assert not campaigns()
    first, second = (visitor.post(f"{form.path}/launch", **reviewed) for _ in range(2))
    assert (second.request.path, "already launched" in second.text) == (first.request.path, True)
    assert "now a campaign" in text_of(visitor.post(f"{form.path}/launch", **outdated))
    assert form.send(budget="600").status_code == 409
    assert [campaign.budget_minor for campaign in campaigns()] == [50_000]


def test_an_untouched_form_changes_nothing_even_in_a_started_experiment(marketer, shared):
    visitor, campaigns = marketer
    design = {
        "variants-0-body": "Two\r\nlines",
        "variants-0-share": "33",
        "variants-1-title": "B",
        "goals-0-revenue_cap": "20",
        "window": "0.1",
    }
    path = launch(visitor, **MEASURED | design).request.path
    shared.settle()
    [before] = campaigns()
    assert "Nothing was changed" in text_of(editing(visitor, path).review())
    assert "are published" in editing(visitor, path).launch(budget="2000").text
    before.budget_minor = 200_000
    before.etag = campaigns()[0].etag
    assert list(campaigns()) == [before]


def test_an_edit_keeps_what_a_colleague_changed_and_is_reviewed_again_if_they_change_more(app, shared):
    key = new_key(shared)
    visitor = Visitor(app, key)
    path = launch(visitor).request.path
    form = editing(visitor, path)
    with connect(shared.deployment.folder, key=key) as colleague:
        colleague.campaigns.update(path[1:], title="Theirs")
        review = form.review(budget="2000")
        assert "Budget €1,200.00 €2,000.00 The most" in text_of(review)
        colleague.campaigns.update(path[1:], budget_minor=300_000)
        again = visitor.post(f"{form.path}/launch", **Fields(review).values)
        assert "Budget €3,000.00 €2,000.00" in text_of(again)
        for said in "are published", "already published":
            assert said in visitor.post(f"{form.path}/launch", **Fields(again).values).text
        campaign = colleague.campaigns.get(path[1:])
    assert (campaign.creative.title, campaign.budget_minor) == ("Theirs", 200_000)


def test_a_draft_from_the_python_client_is_taken_up_in_the_console(app, shared):
    key = new_key(shared)
    with connect(shared.deployment.folder, key=key) as client:
        draft = Draft(
            sponsor=new_sponsor(),
            audience=Audience("Tea"),
            price_minor=40,
            budget_minor=0,
            creative=Creative("Tea"),
        )
        saved = client.drafts.save(draft)
        visitor = Visitor(app, key)
        assert f"/campaigns/{saved.name}" in visitor.get("/campaigns").text
        OpenForm(visitor, f"/campaigns/{saved.name}").launch(budget="500", end=in_days(9))
        assert [campaign.audience for campaign in client.campaigns.list()] == [Audience("tea")]
        assert not client.drafts.list()


def test_the_least_budget_in_a_refusal_launches(visitor):
    form = filled(visitor)
    least = re.search(r"at least €([\d.]+) at", form.send(budget="0.80").json["errors"]["budget"])[1]
    assert "Your campaign is launched" in text_of(form.launch(budget=least))


def test_a_change_to_what_has_since_become_fixed_is_refused_and_then_dropped(make_world):
    world = make_world()
    visitor = Visitor(console_app(world), new_key(world))
    path = launch(visitor, start=in_days(2)).request.path
    form = editing(visitor, path)
    assert "Choose by interests" in visitor.get(form.path).text
    form.send(audience=f"0 {TEA}", **{"variants-0-title": "Kept"})
    world.clock.advance(days=2)
    world.settle()
    assert "cannot change once" in form.send("review").json["errors"]["audience"]
    assert "Choose by interests" not in visitor.get(form.path).text
    published = text_of(editing(visitor, path).launch())
    assert "Kept" in published
    assert "Tea" not in published


def test_the_forecast_says_when_a_dearer_campaign_competes(visitor):
    launch(visitor, price="2")
    assert "may compete for the same people" in filled(visitor).send().json["forecast"]


def copy(visitor, path):
    page = visitor.get(path)
    action = re.search(r'action="([^"]+/copy)"', page.text)[1]
    copies = [visitor.post(action, campaign=path[1:]) for _ in range(2)]
    assert copies[0].request.path == copies[1].request.path
    return OpenForm(visitor, copies[0].request.path)


def test_a_copy_has_the_same_design_and_dates(marketer):
    visitor, campaigns = marketer
    shares = {"variants-0-share": "75", "variants-1-title": "B", "daily": "y", "start": in_days(5)}
    copy(visitor, launch(visitor, **MEASURED | shares).request.path).launch()
    first, second = campaigns()
    for field in (
        "sponsor",
        "audience",
        "experiment",
        "frequency_cap",
        "budget_minor",
        "start_time",
        "end_time",
    ):
        assert getattr(first, field) == getattr(second, field), field


@pytest.mark.parametrize("through_builder", [False, True])
def test_a_copys_goal_follows_its_new_audience(marketer, through_builder):
    visitor, campaigns = marketer
    form = copy(visitor, launch(visitor, **MEASURED).request.path)
    if through_builder:
        form.load(visitor.post(f"{form.path}/audience", audience=TEA)).launch()
    else:
        form.launch(audience=f"0 {TEA}")
    assert [campaign.experiment.goals[0].categories for campaign in campaigns()] == [["coffee"], ["tea"]]


def test_a_version_that_is_added_and_removed_leaves_no_test_behind(marketer):
    visitor, campaigns = marketer
    form = filled(visitor)
    form.send("add-variant")
    form.send("remove-variant 1")
    form.launch()
    assert not campaigns()[0].HasField("experiment")


def test_versions_take_the_letters_of_their_places_and_share_what_the_control_group_leaves(marketer):
    visitor, campaigns = marketer
    form = filled(visitor, **MEASURED, **{"variants-1-title": "Second", "variants-2-title": "Third"})
    form = copy(visitor, form.launch().request.path)
    form.send("remove-variant 1")
    form.send("add-variant")
    assert re.findall(r"<legend ?>Version (.)", visitor.get(form.path).text) == ["A", "B", "C"]
    form.send("remove-variant 2")
    errors = form.send("review", **{"variants-0-share": "50", "variants-1-share": "30"}).json["errors"]
    assert list(errors) == ["variants-0-share", "variants-1-share"]
    form.launch(**{"variants-1-share": "50"})
    launched = [(each.name, each.creative.title, each.percent) for each in campaigns()[1].experiment.variants]
    assert launched == [("A", "A free cup", 40), ("B", "Third", 40)]


def test_shares_come_back_from_the_form_as_they_went_in():
    for total in 100, 80, 67, 5:
        for first in range(1, total):
            assert rescaled(rescaled([first, total - first], 100), total) == [first, total - first]


def test_a_form_launches_the_audience_that_it_shows_whatever_becomes_of_the_saved_one(marketer):
    visitor, campaigns = marketer
    visitor.post("/audiences/save", title="Mine", audience=TEA)
    page = visitor.get("/campaigns/new")
    shown = unescape(re.search(r'<option value="([^"]+)">Mine<', page.text)[1])
    number = re.search(r'href="/audiences/(\d+)"', visitor.get("/audiences").text)[1]
    assert visitor.post(f"/audiences/{number}", audience="{}").status_code == 200
    launch(visitor, audience=shown)
    assert campaigns()[0].audience.all_of[0].any_of == ["tea"]


def test_the_operators_terms_are_told_in_real_money(app, shared):
    visitor = Visitor(app, new_key(shared, holder="Limited"))
    shared.set_terms("Limited", credit_limit_minor=50_000)
    said = filled(visitor).send().json["errors"]["budget"]
    assert "This needs €1,200.00 of credit, and €500.00 of your €500.00" in said


def test_a_rivals_name_is_refused_and_a_newcomer_is_told_what_it_waits_for(app, shared, visitor):
    sponsor = new_sponsor()
    launch(visitor, sponsor=sponsor)
    newcomer = Visitor(app, new_key(shared, trusted=False))
    assert list(filled(newcomer, sponsor=sponsor.upper()).send().json["errors"]) == ["sponsor"]
    said = text_of(launch(newcomer))
    assert "It waits for the operator's approval" in said
    assert "counted" not in said


def test_an_experiment_that_never_ran_shows_its_real_end_and_no_verdict(visitor):
    path = launch(visitor, **MEASURED, start=in_days(9)).request.path
    said = text_of(visitor.post(f"{path}/end"))
    assert "before its start" in said
    assert "It ended before anyone could see it. It cost nothing." in said
    assert "difference" not in said
    listed = visitor.get("/campaigns?status=ended")
    assert path in listed.text
    assert "Settled" not in listed.text


def test_a_campaign_in_review_or_rejected_can_be_paused_and_resumed(app, shared):
    newcomer = Visitor(app, new_key(shared, trusted=False))
    path = launch(newcomer).request.path

    def badge_and_button(page):
        badge = re.search(r'class="badge[^>]*>([^<]+)', page.text)[1]
        return badge, re.findall(rf'action="{path}/(pause|resume)"', page.text)

    assert badge_and_button(newcomer.get(path)) == ("In review", ["pause"])
    assert badge_and_button(newcomer.post(f"{path}/pause")) == ("Paused", ["resume"])
    assert badge_and_button(newcomer.post(f"{path}/resume")) == ("In review", ["pause"])
    [campaign] = shared.operator.ListAllCampaigns(
        operator_pb2.ListAllCampaignsRequest(name=path[1:])
    ).campaigns
    shared.operator.RejectCampaign(
        operator_pb2.RejectCampaignRequest(name=campaign.name, etag=campaign.review.etag, reason="Too loud.")
    )
    assert badge_and_button(newcomer.get(path)) == ("Rejected", ["pause"])
    assert "rejected it: Too loud. Edit its offer" in text_of(newcomer.get(path))
    assert path in newcomer.get("/campaigns?status=rejected").text
    assert path not in newcomer.get("/campaigns?status=paused").text


def test_a_campaign_whose_count_is_carried_says_so_and_not_that_it_was_free(world):
    name = settle_of_each_kind(world)["Tipping"]
    said = text_of(Visitor(console_app(world), world.deployment.key(Role.MARKETER)).get(f"/{name}"))
    assert "€9.20 is carried over to a later bill" in said
    assert "cost nothing" not in said


def test_a_campaign_that_was_taken_down_shows_the_reason(shared, visitor):
    path = launch(visitor).request.path
    shared.operator.TakeDownCampaign(
        operator_pb2.TakeDownCampaignRequest(name=path[1:], reason="A false claim")
    )
    assert "The operator took it down: A false claim" in text_of(visitor.post(f"{path}/resume"))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"\x89PNG\0", "mine.csv, line 1: this is neither text"),
        (b"", "mine.csv: it is empty"),
    ],
)
def test_a_bad_list_is_refused_under_its_own_name(visitor, content, said):
    answer = visitor.post("/audiences/list", list=(io.BytesIO(content), "mine.csv"))
    assert (answer.status_code, said in text_of(answer)) == (400, True)


@pytest.mark.parametrize(
    "fields", [{"audience": "[1"}, {"audience": "5"}, {"size": "-1"}, {"size": "9" * 10}]
)
def test_a_bad_question_is_refused(visitor, fields):
    assert visitor.post("/audiences/answer", **fields).status_code == 400


def test_a_list_adds_what_it_can_and_names_each_other_row(visitor):
    content = b"category\nTea\nTeak\nSoup\nAsthma\nJazz\n"
    answer = visitor.post("/audiences/list", list=(io.BytesIO(content), "mine.csv")).json
    assert [entry["id"] for entry in answer["entries"]] == ["tea", "jazz"]
    expected = (
        "Row 3: No category is called 'Teak'",
        "Row 4: 'Soup' names 2",
        "Row 5: Health > Asthma is sensitive",
    )
    for said, start in zip(answer["skipped"], expected, strict=True):
        assert said.startswith(start)


def test_an_audience_that_is_flagged_says_so_and_the_others_still_compare(world):
    visitor = Visitor(console_app(world), new_key(world))
    for title, names in ("Hot", ["Coffee", "Tea"]), ("Beans", ["Coffee"]), ("Leaves", ["Tea"]):
        visitor.post("/audiences/save", title=title, audience=json.dumps({"all_of": [{"any_of": names}]}))
    schema = encode_schema(
        flag(SCHEMA, Flags(add=frozenset({SCHEMA.taxonomy.ids[SCHEMA.taxonomy.resolve("Tea")]})))
    )
    world.operator.UpdateSchema(operator_pb2.UpdateSchemaRequest(schema=schema))
    world.settle()
    cards = text_of(visitor.get("/audiences"))
    assert "It can no longer be used. Cannot target what is sensitive" in cards
    assert "Now left out, as sensitive" in cards
    assert "In both" in text_of(visitor.get("/audiences/compare"))
    names = re.findall(
        r'<option value="([^"]+)"[^>]*>(?:Beans|Leaves)', visitor.get("/audiences/compare").text
    )
    page = visitor.get("/audiences/compare", query_string={"first": names[0], "second": names[1]})
    assert "Cannot target what is sensitive" in text_of(page)


def test_the_builder_keeps_a_filter_that_is_no_longer_offered(visitor):
    page = visitor.get(
        "/audiences/new", query_string={"audience": '{"attributes": {"religion": {"any_of": ["some"]}}}'}
    )
    assert 'data-attribute="religion"' in page.text


def test_the_list_is_searched_filtered_and_paged(visitor, monkeypatch):
    monkeypatch.setattr("horoball_console.marketer.campaigns.PER_PAGE", 2)
    titles = "Green tea", "Black tea", "Cocoa"
    paths = [launch(visitor, **{"variants-0-title": title}).request.path for title in titles]
    visitor.post(f"{paths[0]}/pause")

    def listed(**query):
        page = text_of(visitor.get("/campaigns", query_string=query))
        return [title for title in titles if title in page]

    assert (listed(query="TEA"), listed(status="paused")) == (["Green tea", "Black tea"], ["Green tea"])
    assert listed() == ["Black tea", "Cocoa"]
    older = older_page(visitor.get("/campaigns"))
    assert [title for title in titles if title in text_of(visitor.get(older))] == ["Green tea"]


def test_a_cross_sell_is_measured_on_what_it_offers_and_read_back_in_money(marketer):
    visitor, campaigns = marketer
    audience = {
        "bought": [{"any_of": ["Coffee"], "within_days": 90, "spend_minor": 1_250}],
        "not_bought": [{"any_of": ["Tea"], "within_days": 90}],
    }
    page = launch(visitor, audience=f"0 {json.dumps(audience)}", **MEASURED)
    assert "for a total of at least €12.50" in text_of(page)
    assert campaigns()[0].experiment.goals[0].categories == ["tea"]


def test_the_likeliest_buyers_are_compared_at_their_size(visitor):
    visitor.post("/audiences/save", title="Tea", audience='{"all_of": [{"any_of": ["Tea"]}]}')
    visitor.post(
        "/audiences/save", title="Next", audience='{"likely_to_buy": {"any_of": ["Tea"]}}', size="50"
    )
    page = text_of(visitor.get("/audiences/compare"))
    assert "are likeliest to buy" in page
    assert "chosen by rank" in page


def older_page(response):
    return unescape(re.search(r'href="([^"]+)">Older<', response.text)[1])


def test_a_search_reads_only_so_many_campaigns_and_then_links_to_older_ones(visitor, monkeypatch):
    monkeypatch.setattr("horoball_console.marketer.campaigns.PER_PAGE", 1)
    monkeypatch.setattr("horoball_console.marketer.campaigns.MOST_PAGES_SEARCHED", 2)
    for title in ("Green tea", "Cocoa", "Soup"):
        launch(visitor, **{"variants-0-title": title})
    first = visitor.get("/campaigns?query=green")
    assert "None of these campaigns matches" in text_of(first)
    assert "Green tea" in text_of(visitor.get(older_page(first)))
