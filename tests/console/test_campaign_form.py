"""What the campaign form sends to the coordinator, and how refusals come back, without a browser."""

import io
import json
import re
from html import unescape
from html.parser import HTMLParser

import pytest

from horoball.v1 import marketer_pb2, operator_pb2
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from tests.console.forms import FORM, in_days, launch, new_sponsor
from tests.console.visitor import Visitor, new_key, text_of

MEASURED = {"measured": "y", "holdout": "20", "goals-0-kind": "audience"}
NARROW = json.dumps({"all_of": [{"any_of": [name]} for name in ("Coffee", "Tea", "Cycling", "Jazz")]})


class Fields(HTMLParser):
    """The values that a page's form would post, and the fields that it marks as wrong."""

    def __init__(self, response):
        super().__init__()
        self.values = {}
        self.invalid = []
        self._open = None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        stated = dict(attributes)
        name = stated.get("name")
        self.invalid += [name] * ("aria-invalid" in stated)
        if tag == "input" and (stated["type"] != "checkbox" or "checked" in stated):
            self.values[name] = stated.get("value", "")
        elif tag == "option" and "selected" in stated:
            self.values[self._select] = stated["value"]
        self._select = name if tag == "select" else getattr(self, "_select", None)
        self._open = name if tag == "textarea" else None

    def handle_data(self, data):
        if self._open:
            self.values[self._open] = data
            self._open = None


@pytest.fixture
def marketer(app, shared):
    """A visitor, and a function that lists its campaigns as the coordinator has them."""
    key = new_key(shared)
    stub = MarketerServiceStub(shared.channel(key))
    return Visitor(app, key), lambda: stub.ListCampaigns(marketer_pb2.ListCampaignsRequest()).campaigns


@pytest.mark.parametrize(
    ("fields", "wrong", "said"),
    [
        ({"price": "0,40"}, "price", "Enter an amount in EUR"),
        ({"budget": "0.10"}, "budget", "Budget must be between the price and €100,000,000,000.00"),
        ({"budget": "0.80"}, "budget", "Budget must be at least €"),
        (
            {"audience": NARROW, "variants-0-link": "https://example.com"},
            "ready_made",
            "Widen the audience, or leave out the link and the code.",
        ),
        ({"end": in_days(-1)}, "end", "End must be"),
        ({"end": "0001-01-01T00:00"}, "end", "Enter a year"),
        ({"zone": "../etc"}, "zone", "Not a valid choice"),
        ({"cap": "9" * 30}, "cap", "Enter a whole number from 1 to 100"),
        ({"variants-0-link": "http://example.com"}, "variants-0-link", "Link must be an https address"),
        ({"audience": '{"all_of": [{"any_of": ["Asthma"]}]}'}, "ready_made", "sensitive"),
        ({"ready_made": "savedAudiences/1"}, "ready_made", "may have been deleted"),
        (
            MEASURED | {"variants-1-title": "", "variants-2-body": "No title"},
            "variants-2-title",
            "Title is required",
        ),
        (MEASURED | {"window": "nan"}, "window", "Enter a number"),
        (MEASURED | {"audience": "{}"}, "goals-0-kind", "names no category"),
        (MEASURED | {"goals-0-kind": "purchase", "goals-0-categories": "Teak"}, "goals-0-categories", "Teak"),
        (MEASURED | {"goals-0-kind": "event", "goals-0-event": "A b"}, "goals-0-event", "Event"),
        (MEASURED | {"goals-0-kind": ""}, "goals-0-kind", "needs a goal"),
        (MEASURED | {"holdout": "0"}, "holdout", "a holdout or a second variant"),
    ],
)
def test_a_refusal_stands_beside_its_field_and_keeps_what_was_typed(visitor, fields, wrong, said):
    answer = launch(visitor, **fields | {"variants-0-coupon_code": "KEPT"})
    form = Fields(answer)
    assert (answer.status_code, form.invalid, form.values["variants-0-coupon_code"]) == (400, [wrong], "KEPT")
    assert said in text_of(answer)


def test_a_form_launches_once_and_a_changed_one_asks_first(marketer):
    visitor, campaigns = marketer
    fields = {"request_id": "once", "sponsor": new_sponsor()}
    assert len({launch(visitor, **fields).request.path for _ in range(2)}) == 1
    asked = launch(visitor, **fields, budget="500")
    assert (asked.status_code, len(campaigns())) == (409, 1)
    visitor.post("/campaigns", **Fields(asked).values)
    assert sorted(campaign.budget_minor for campaign in campaigns()) == [50_000, 120_000]


def test_an_edit_changes_only_what_was_edited_even_in_a_started_experiment(marketer, shared):
    visitor, campaigns = marketer
    design = {
        "variants-0-body": "Two\r\nlines",
        "variants-1-title": "B",
        "goals-0-revenue_cap": "20",
        "window": "0.1",
    }
    path = launch(visitor, **MEASURED | design).request.path
    shared.settle()
    [before] = campaigns()
    values = Fields(visitor.get(f"{path}/edit")).values
    assert "Nothing was changed" in text_of(visitor.post(path, **values))
    assert "are saved" in visitor.post(path, **values | {"budget": "2000"}).text
    before.budget_minor = 200_000
    before.etag = campaigns()[0].etag
    assert list(campaigns()) == [before]
    assert "was changed after you opened" in visitor.post(path, **values).text
    values = Fields(visitor.get(f"{path}/edit")).values
    assert "cannot change once" in visitor.post(path, **values | {"variants-1-title": "Other"}).text


def test_the_least_budget_in_a_refusal_launches(visitor):
    said = text_of(launch(visitor, budget="0.80"))
    least, acceptances = re.search(
        r"at least €([\d.]+) at this price and length. Fewer than (\d+) acceptances", said
    ).groups()
    assert f"The least budget is {acceptances} times the price" in said
    assert "Your campaign is launched" in text_of(launch(visitor, budget=least))


def test_the_edit_page_stops_offering_an_audience_once_it_is_fixed(visitor, shared):
    later = launch(visitor, start=in_days(9)).request.path
    path = launch(visitor).request.path
    shared.settle()
    assert "Open in the builder" in visitor.get(f"{later}/edit").text
    page = visitor.get(f"{path}/edit")
    assert "Open in the builder" not in page.text
    assert "ready_made" not in page.text
    assert "audience and its size are fixed" in page.text
    stale = Fields(page).values | {"audience": "{}", "variants-0-title": "Kept"}
    refusal = visitor.post(path, **stale)
    assert "The audience and its size cannot change" in text_of(refusal)
    assert "are saved" in text_of(visitor.post(path, **Fields(refusal).values))
    assert "Kept" in text_of(visitor.get(path))


def test_the_forecast_says_when_a_dearer_campaign_competes(visitor):
    launch(visitor, price="2")
    forecast = visitor.post("/campaigns/forecast", **FORM, sponsor=new_sponsor())
    assert "may compete for the same people" in text_of(forecast)


def test_a_copy_starts_now_with_the_same_design(marketer):
    visitor, campaigns = marketer
    shares = {"variants-0-percent": "50", "variants-1-title": "B", "variants-1-percent": "30", "daily": "y"}
    number = launch(visitor, **MEASURED | shares).request.path.split("/")[2]
    visitor.post("/campaigns", **Fields(visitor.get(f"/campaigns/new?copy={number}")).values)
    first, second = campaigns()
    for field in "sponsor", "audience", "experiment", "frequency_cap", "price_minor", "budget_minor":
        assert getattr(first, field) == getattr(second, field), field


def test_the_operators_terms_are_told_in_real_money(app, shared):
    visitor = Visitor(app, new_key(shared, holder="Limited"))
    change = {"holder": "Limited", "credit_limit_minor": 50_000}
    shared.operator.UpdateMarketer(
        operator_pb2.UpdateMarketerRequest(marketer=change, update_mask={"paths": ["credit_limit_minor"]})
    )
    assert "This needs €1,200.00 of credit, and €500.00 of your €500.00" in text_of(launch(visitor))


def test_a_rivals_name_is_refused_and_a_newcomer_waits(app, shared, visitor):
    sponsor = new_sponsor()
    launch(visitor, sponsor=sponsor)
    newcomer = Visitor(app, new_key(shared, trusted=False))
    assert Fields(launch(newcomer, sponsor=sponsor.upper())).invalid == ["sponsor"]
    assert "In review" in text_of(launch(newcomer))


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
    assert path in newcomer.get("/campaigns?status=rejected").text
    assert path not in newcomer.get("/campaigns?status=paused").text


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
        (b"Teak", "Teak"),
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


def test_the_builder_keeps_a_filter_that_is_no_longer_offered(visitor):
    page = visitor.post("/audiences/new", audience='{"attributes": {"religion": {"any_of": ["some"]}}}')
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
    page = launch(visitor, audience=json.dumps(audience), **MEASURED)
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
