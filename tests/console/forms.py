"""The campaign form without a browser: what its script would post, and what its pages would send."""

import secrets
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser


def in_days(days):
    return f"{datetime.now(UTC) + timedelta(days):%Y-%m-%dT%H:%M}"


FORM = {
    "audience": '0 {"all_of": [{"any_of": ["coffee"]}]}',
    "variants-0-title": "A free cup",
    "end": in_days(20),
    "zone": "UTC",
    "price": "0.40",
    "budget": "1,200",
}


def new_sponsor():
    """Return a name that looks like no other marketer's."""
    return f"Shop {secrets.token_hex(6)}"


class Fields(HTMLParser):
    """The values that a page's forms would post, with the etag of a draft's form."""

    def __init__(self, response):
        super().__init__()
        self.values = {}
        self._select = None
        self._open = None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        stated = dict(attributes)
        name = stated.get("name")
        if "data-url" in stated:
            self.values["etag"] = stated["data-etag"]
        elif tag == "input" and name and (stated["type"] != "checkbox" or "checked" in stated):
            self.values[name] = stated.get("value", "")
        elif tag == "option" and "selected" in stated:
            self.values[self._select] = stated["value"]
        self._select = name if tag == "select" else self._select
        self._open = name if tag == "textarea" else None

    def handle_data(self, data):
        if self._open:
            self.values[self._open] = data
            self._open = None


class OpenForm:
    """A draft's form as it stands in one tab."""

    def __init__(self, visitor, path="/campaigns/new"):
        self.visitor = visitor
        self.load(visitor.get(path))

    def load(self, page):
        self.path = page.request.path
        self.values = Fields(page).values
        return self

    def send(self, action="", **fields):
        """Type into the form and press a button. Return the response, whose JSON the form's script would act on."""
        self.values |= fields
        response = self.visitor.post(self.path, **self.values, action=action)
        if response.json:
            self.values["etag"] = response.json["etag"]
            if "reload" in response.json:
                self.load(self.visitor.get(self.path))
        return response

    def review(self, **fields):
        answer = self.send("review", **fields).json
        assert "go" in answer, answer.get("errors")
        return self.visitor.get(answer["go"])

    def launch(self, **fields):
        return self.visitor.post(f"{self.path}/launch", **Fields(self.review(**fields)).values)


def filled(visitor, **fields):
    """Return a new campaign's form, filled in but not yet saved."""
    form = OpenForm(visitor)
    form.values |= FORM | {"sponsor": new_sponsor()} | fields
    return form


def editing(visitor, path):
    """Return the form that edits the campaign whose page is at this path."""
    return OpenForm(visitor, path.replace("/campaigns/", "/campaigns/drafts/"))


def launch(visitor, **fields):
    """Launch a campaign through its form and its review, and return the page that follows."""
    return filled(visitor, **fields).launch()
